// The tables of an inference server: `serving_steps`, and what they come to in `serving`, `serving_phases` and
// `serving_batches`.
#pragma once

#include "analyze/analysis.h"

#define SERVING_STEPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(phase, TEXT, SAME, "`prefill`, `decode`, `mixed`, or `empty` if it had no request. Null if not stated.") \
    X(requests, COUNT, MAX, "The size of its batch.") \
    X(prefill_tokens, COUNT, MAX, "The prompt tokens that it processed.") \
    X(decode_tokens, COUNT, MAX, "The tokens of the requests that were generating.") \
    X(total_ns, DURATION, MEAN, "From its first device event to its last.") \
    X(gap_ns, DURATION, MEAN, "The time since the previous step ended. Null unless that step is counted.") \
    X(host_ns, DURATION, MEAN, "The time in which the host prepared and launched it.") \
    X(start_ns, TIME, MIN, "When it starts.") \
    X(counted, FLAG, MIN, "Whether the other tables use it: it had requests, and the trace holds its work.")

struct serving_steps_row {
    SERVING_STEPS_COLUMNS(ROW_FIELD)
};

#define STEP_GROUP_COLUMNS(X) \
    X(steps, COUNT, SUM, "The counted steps, of all workers.") \
    X(total_ns, DURATION, SUM, "The total time of those steps.") \
    X(share_pct, PERCENT, SUM, "Its share of the time of all counted steps and the gaps between them.") \
    X(p50_ns, DURATION, SAME, "The median step time.") \
    X(p99_ns, DURATION, SAME, "The 99th percentile of the step times, interpolated.") \
    X(min_requests, COUNT, MIN, "The smallest batch, in requests.") \
    X(max_requests, COUNT, MAX, "The largest batch, in requests.") \
    X(tokens, COUNT, SUM, "The prefill and decode tokens of those steps. Null unless every step states them.") \
    X(tokens_per_s, REAL, SAME, "Tokens per second of one worker while it runs these steps.")

#define SERVING_PHASES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(phase, TEXT, KEY, "As in `serving_steps`.") \
    STEP_GROUP_COLUMNS(X)

struct serving_phases_row {
    SERVING_PHASES_COLUMNS(ROW_FIELD)
};

#define SERVING_BATCHES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(phase, TEXT, KEY, "As in `serving_steps`.") \
    X(up_to, NUMBER, KEY, "The range of batch sizes, as a power of two: 8 stands for 5 to 8 requests.") \
    STEP_GROUP_COLUMNS(X)

struct serving_batches_row {
    SERVING_BATCHES_COLUMNS(ROW_FIELD)
};

#define SERVING_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(workers, COUNT, SUM, "How many workers are inference servers.") \
    X(steps, COUNT, SUM, "The counted steps of all those workers.") \
    X(total_ns, DURATION, SUM, "The total time of those steps and of the gaps between them.") \
    X(prefill_tokens_per_s, REAL, SAME, "Prompt tokens that one worker processes per second of that time.") \
    X(decode_tokens_per_s, REAL, SAME, "Tokens that one worker generates per second of that time.") \
    X(gaps, COUNT, SUM, "How many gaps there are between steps, including those of zero length.") \
    X(gap_ns, DURATION, SUM, "The total time of the gaps.") \
    X(gap_pct, PERCENT, SAME, "`gap_ns` as a share of `total_ns`.") \
    X(gap_p50_ns, DURATION, SAME, "The median gap.") \
    X(gap_p99_ns, DURATION, SAME, "The 99th percentile of the gaps, interpolated.")

struct serving_row {
    SERVING_COLUMNS(ROW_FIELD)
};

extern const struct analysis serving_steps_analysis, serving_analysis, serving_phases_analysis,
    serving_batches_analysis;
