// The mean of a figure of kernels, weighted by their durations.
#pragma once

#include <math.h>
#include <stdint.h>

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
