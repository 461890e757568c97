// The table `kernels`, and means over kernels.
#pragma once

#include "analyze/analysis.h"

#include <math.h>
#include <stdint.h>

#define KERNELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(total_ns, DURATION, SUM, "Its total time.") \
    X(min_ns, DURATION, MIN, "The shortest call.") \
    X(max_ns, DURATION, MAX, "The longest call.") \
    X(mean_ns, DURATION, DERIVED, "The mean time of a call, rounded down.") \
    X(class, TEXT, SAME, \
      "Its class, as in `kernel_classes`. If that depends on the launching op, the class with most of its time.")

struct kernels_row {
    KERNELS_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernels_analysis;

// The mean of a figure of kernels, weighted by their durations.
struct weighted {
    double sum, weight;
};

// A value that is missing is NaN. Some profilers write a negative one instead.
static inline void weighted_add(struct weighted *mean, double value, int64_t weight_ns)
{
    if (value >= 0 && isfinite(value)) {
        mean->sum += value * (double)weight_ns;
        mean->weight += (double)weight_ns;
    }
}

static inline double weighted_mean(struct weighted mean) { return mean.weight > 0 ? mean.sum / mean.weight : NAN; }
