// How busy devices were, from when each kind of device event was active.
#pragma once

#include "analyze/steps/activity.h"

#define DEVICE_USE_COLUMNS(X) \
    X(span_ns, DURATION, MEAN, "From the start of the first device event to the end of the last.") \
    X(idle_ns, DURATION, MEAN, "The part of it when no kernel, copy or fill ran.") \
    X(compute_ns, DURATION, MEAN, "When a compute kernel ran.") \
    X(non_compute_ns, DURATION, MEAN, "When only communication, copies or fills ran.") \
    X(overlap_pct, PERCENT, MEAN, "The share of communication kernels' time when a compute kernel ran too.")

struct device_use {
    DEVICE_USE_COLUMNS(ROW_FIELD)
};

struct device_use device_use_of(const struct activity *activity, struct interval extent);
