// What the mean over the counted steps does not see: warm-up that only one side has, and the time between steps.
#pragma once

#include "compare/side.h"

// Steps that one side drops as warm-up, and for which the other has no match.
struct unmatched_steps {
    const char *first, *last; // their labels
    size_t count;             // on the worker where they take longest
    double length_ns;         // together
};

struct step_alignment {
    struct unmatched_steps before, after;
    // A step afterwards, without those that match the baseline's warm-up and with all others. Its `steps` is 0 if
    // those are simply the counted ones.
    struct figure whole_after;
    size_t warm_up_count; // the most of any worker on either side
};

// `summed` adds the workers up; otherwise the slowest counts.
struct step_alignment steps_align(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                  bool summed);
// The mean of a counted step and the pause before it, likewise; its `steps` is 0 if no worker has two counted steps.
// The first `skipped_count` steps are left out, whether counted or not. Sets `*has_pauses` if any pause is more than 1%
// of its step.
struct figure steps_cycle(const struct diff_side *side, bool summed, size_t skipped_count, bool *has_pauses);
