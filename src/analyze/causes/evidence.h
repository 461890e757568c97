// What a replayed finding does to a step: the rows of `finding_path` and `finding_workers`. They come from comparing
// the search's model before and after it mends the cause.
#pragma once

#include "analyze/causes/search.h"

#define PRIORITY_COLUMN(X) X(priority, NUMBER, KEY, "The finding, as in `findings`.")

#define FINDING_PATH_COLUMNS(X) \
    RUN_COLUMN(X) \
    PRIORITY_COLUMN(X) \
    X(kind, TEXT, KEY, "As in `critical_path`; or `bubble`, or `other` for all the smaller parts.") \
    X(name, TEXT, KEY, \
      "The finding's subject with all that runs inside it, or else the innermost op, call or kernel.") \
    X(is_cause, FLAG, KEY, "Whether this is what the fix shortens.") \
    X(on_worker, TEXT, SAME, "For a cause that only some workers have, the one that runs most of it.") \
    X(measured_ns, DURATION, SAME, "Its time on the critical path of a mean step, as measured.") \
    X(before_ns, DURATION, SAME, "Its time on that path once the findings that were replayed earlier are fixed.") \
    X(after_ns, DURATION, SAME, "Its time on that path once this finding is fixed too.")

struct finding_path_row {
    FINDING_PATH_COLUMNS(ROW_FIELD)
};

#define FINDING_WORKERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    PRIORITY_COLUMN(X) \
    X(kind, TEXT, KEY, "Which time is counted: that of the `host`, of the `device`, or of `transfers` between ranks.") \
    X(name, TEXT, KEY, "The finding's subject; null if all time of that kind is counted.") \
    X(before_ns, DURATION, MEAN, "Its time in a mean step of this worker, without waiting.") \
    X(after_ns, DURATION, MEAN, "Its time in a mean step once the finding is fixed.") \
    X(is_cause, FLAG, MAX, "Whether the finding names this worker.") \
    X(rank, NUMBER, SAME, "As in `workers`.") \
    X(step, LABEL, SAME, "For the worst worker, a step in which the cause shows well.") \
    X(span, TEXT, SAME, "For the worst worker, the name of the span to look at in that step.")

struct finding_workers_row {
    FINDING_WORKERS_COLUMNS(ROW_FIELD)
};

extern const struct analysis finding_path_analysis, finding_workers_analysis;

// In these a row's `priority` is the index of its finding among the candidates.
struct evidence_tables {
    struct table path, workers;
};

// The model at one moment of the search. It lives on the search's heap.
struct snapshot {
    double step_ns;
    double *critical_ns, *own_ns; // by use
};

struct snapshot snapshot_take(const struct search *search);
void snapshot_deinit(const struct search *search, struct snapshot *snapshot);

struct mended_cause {
    const struct proposal *cause;
    struct bytes subject;
    int64_t candidate;
    const struct model_step *step; // from telling_step
    const struct snapshot *measured, *before, *after;
};

// Before the cause is mended: the step of its worst member in which to look at it. Null if none is counted.
const struct model_step *telling_step(const struct search *search, const struct proposal *cause);
void evidence_add(struct evidence_tables *tables, const struct search *search, const struct mended_cause *mended);
