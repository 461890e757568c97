// How much each rank holds its job up (`delays`), and when the stages of a pipeline work (`schedule`). One pass over
// the models fills both.
#pragma once

#include "analyze/replay/model.h"

#define DELAYS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(delay_ns, DURATION, MAX, "About how much longer it makes a mean step, by being slower than the other ranks.") \
    X(delay_pct, PERCENT, MAX, "The delay as a share of the step.") \
    X(step_ns, DURATION, MEAN, "Its mean step.") \
    X(work_ns, DURATION, MEAN, "The time of its kernels and copies in that step or, without a device, of its host.") \
    X(idle_ns, DURATION, MEAN, "The rest of the step: transfers, waiting and, in a pipeline, the bubbles.") \
    X(rank, NUMBER, SAME, "As in `workers`.") \
    X(stage, NUMBER, KEY, "As in `layout`.") \
    X(cycle, NUMBER, KEY, "The recording cycle, as in `balance`.")

struct delays_row {
    DELAYS_COLUMNS(ROW_FIELD)
};

#define SCHEDULE_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(stage, NUMBER, KEY, "As in `layout`.") \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(name, TEXT, KEY, \
      "`backward` for gradients; else the outermost label of most of the work, or `forward` for other ops.") \
    X(start_ns, TIME, KEY, "When it starts, on the aligned clock: with `clock_offset_ns` of `layout` added.") \
    X(dur_ns, DURATION, MEAN, "How long the stage works without a pause.") \
    X(cycle, NUMBER, KEY, "The recording cycle, as in `balance`.")

struct schedule_row {
    SCHEDULE_COLUMNS(ROW_FIELD)
};

extern const struct analysis delays_analysis, schedule_analysis;

// Adds the rows of one step of the pipeline that this member is in.
void schedule_add(struct table *table, const struct model *model, uint32_t member, int64_t run_start_ns);
