// The functions and operators in which an experiment's subjects differ.
#pragma once

#include "analyze/analysis.h"

#define CAUSES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(subject, TEXT, KEY, "The command's name.") \
    X(baseline, TEXT, KEY, "The subject that it is compared with.") \
    X(profiler, TEXT, KEY, "`stacks` or `traces`.") \
    X(kind, TEXT, KEY, "The table that has the name, such as `functions` or `operators`.") \
    X(name, TEXT, KEY, "The function, operator, kernel, span or region.") \
    X(baseline_ns, DURATION, MEAN, "Its own time in a run of the baseline; in traces with steps, in a step.") \
    X(subject_ns, DURATION, MEAN, "The same for the subject.") \
    X(change_ns, DURATION, MEAN, "The second less the first.") \
    X(noise_ns, DURATION, MAX, "Three standard errors of the change, where they are known.")

struct causes_row {
    CAUSES_COLUMNS(ROW_FIELD)
};

extern const struct analysis causes_analysis;
