// The tables `steps` and `step_means`: where the time of each step went, and of a worker's typical one.
#pragma once

#include "analyze/analysis.h"
#include "analyze/steps/step_shares.h"

#define STEPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, \
      "The step's number. A number that repeats is written `3 (2)`. A PyTorch trace without step markers is one " \
      "step, 0.") \
    X(total_ns, DURATION, MEAN, "The step's length. The next eight columns add up to it.") \
    SHARE_COLUMNS(X) \
    X(start_ns, TIME, MIN, "When the step starts.") \
    X(counted, FLAG, MIN, \
      "Whether means and findings use this step. They leave out warm-up and an incomplete last step.")

struct steps_row {
    STEPS_COLUMNS(ROW_FIELD)
};

extern const struct analysis steps_analysis;

#define STEP_MEANS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(steps, COUNT, MIN, "How many steps the means cover. Null if the trace marks no steps.") \
    X(total_ns, DURATION, MEAN, "The mean length of a step.") \
    SHARE_COLUMNS(X)

struct step_means_row {
    STEP_MEANS_COLUMNS(ROW_FIELD)
};

extern const struct analysis step_means_analysis;
