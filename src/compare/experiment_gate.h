// The rule of `diff --fail-above` for two experiments.
#pragma once

#include "compare/experiments.h"

// Call it once they are compared. It sets `*regression` to a sentence about a metric that got worse by more than the
// threshold, or to null. It fails if it finds none, and yet cannot rule one out.
MUST_USE struct error *experiment_gate_judge(const struct experiment_diff *diff, double threshold_pct,
                                             const char **regression);
