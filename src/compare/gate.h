// The rules of `diff --fail-above`: one for traces and profiles, and one for experiments.
#pragma once

#include "compare/diff.h"
#include "compare/experiments.h"

struct gate_result {
    enum {
        GATE_PASSES,
        GATE_PASSES_AS_NOISE, // the whole grew past the threshold, but within the baseline's noise
        GATE_WHOLE_GREW,
        GATE_CYCLE_GREW,       // a step with the pause before it
        GATE_SELF_SHARE_GREW,  // of `function`
        GATE_TOTAL_SHARE_GREW, // likewise, with its callees
    } outcome;
    const struct change *function;
    const struct movement *growth; // null if it passes outright
};

static inline bool gate_trips(const struct gate_result *result) { return result->outcome >= GATE_WHOLE_GREW; }

// With `steps_alone` the time between steps does not count. Fails if there is no figure to judge by, or if the samples
// that were lost could turn the outcome.
MUST_USE struct error *gate_judge(const struct diff *diff, double threshold_pct, bool steps_alone,
                                  struct gate_result *result);

// Call it once they are compared. It sets `*regression` to a sentence about a metric that got worse by more than the
// threshold, or to null. It fails if it finds none, and yet cannot rule one out.
MUST_USE struct error *experiment_gate_judge(const struct experiment_diff *diff, double threshold_pct,
                                             const char **regression);
