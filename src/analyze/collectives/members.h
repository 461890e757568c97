// What the analyses across ranks need of each worker that communicates, besides its calls.
#pragma once

#include "analyze/analysis.h"
#include "analyze/shares.h"

#define MEMBERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(cycle, NUMBER, KEY, "From 1.") \
    X(rank, NUMBER, SAME, "") \
    X(world_size, COUNT, MAX, "") \
    X(host, TEXT, SAME, "") \
    X(has_kernels, FLAG, MAX, "") \
    X(compiled, FLAG, MAX, "") \
    X(marked, FLAG, MIN, "Whether the trace marks its steps.") \
    X(first_step, LABEL, MIN, "") \
    X(steps, COUNT, MIN, "The counted steps. The rest are sums over them.") \
    X(calls, COUNT, SUM, "") \
    X(collective_ns, DURATION, MEAN, "The lengths of its calls, hidden or not.") \
    X(longest_name, TEXT, SAME, "The collective with most of that.") \
    X(total_ns, DURATION, MEAN, "") \
    SHARE_COLUMNS(X)

struct members_row {
    MEMBERS_COLUMNS(ROW_FIELD)
};

extern const struct analysis members_analysis;

static inline int64_t member_share(const struct members_row *member, int share) { return SHARES_OF_ROW(member)[share]; }

// Self time on host and device by op, in the counted steps and without collectives. Merged, it tells which op is
// slower on one worker than on the others.
#define OP_LOADS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(cycle, NUMBER, KEY, "From 1.") \
    X(name, TEXT, KEY, "") \
    X(step_ns, DURATION, SUM, "The mean over a worker's counted steps.") \
    X(most_ns, DURATION, MAX, "") \
    X(most_worker, TEXT, WITH_PREVIOUS, "")

struct op_loads_row {
    OP_LOADS_COLUMNS(ROW_FIELD)
};

extern const struct analysis op_loads_analysis;
