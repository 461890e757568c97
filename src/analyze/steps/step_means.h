// Each worker's typical step.
#pragma once

#include "analyze/analysis.h"
#include "analyze/steps/step_shares.h"

#define STEP_MEANS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(steps, COUNT, MIN, "The counted steps that the means are of; null if the trace marks no steps.") \
    X(total_ns, DURATION, MEAN, "The mean length of a step.") \
    SHARE_COLUMNS(X)

struct step_means_row {
    STEP_MEANS_COLUMNS(ROW_FIELD)
};

extern const struct analysis step_means_analysis;
