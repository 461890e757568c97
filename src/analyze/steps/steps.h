// The tables `steps` and `step_means`: where the time of each step went, and of a worker's typical one.
#pragma once

#include "analyze/analysis.h"
#include "analyze/steps/step_shares.h"

#define STEPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, \
      "The step's number; one that comes again is `3 (2)`. A PyTorch trace without markers is the one step 0.") \
    X(total_ns, DURATION, MEAN, "Its length, which the next eight add up to.") \
    SHARE_COLUMNS(X) \
    X(start_ns, TIME, MIN, "When it starts.") \
    X(counted, FLAG, MIN, "Whether means and findings use it: it is neither warm-up nor a last stub.")

struct steps_row {
    STEPS_COLUMNS(ROW_FIELD)
};

extern const struct analysis steps_analysis;

#define STEP_MEANS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(steps, COUNT, MIN, "The counted steps that the means are of; null if the trace marks no steps.") \
    X(total_ns, DURATION, MEAN, "The mean length of a step.") \
    SHARE_COLUMNS(X)

struct step_means_row {
    STEP_MEANS_COLUMNS(ROW_FIELD)
};

extern const struct analysis step_means_analysis;
