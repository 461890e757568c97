// Device time by kernel.
#pragma once

#include "analyze/analysis.h"

#define KERNELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(total_ns, DURATION, SUM, "Its durations.") \
    X(min_ns, DURATION, MIN, "The shortest of them.") \
    X(max_ns, DURATION, MAX, "The longest of them.") \
    X(mean_ns, DURATION, DERIVED, "Their mean, rounded down.")

struct kernels_row {
    KERNELS_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernels_analysis;
