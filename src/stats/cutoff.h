// Keeps only the largest of some values, while they are gone through in their own order.
#pragma once

#include "stats/distribution.h"

#include <math.h>

struct cutoff {
    double least;
    size_t tie_count; // how many more that equal `least` are kept
    bool drops_any;
};

// For the `most` largest, which is at least 1. It may sort the values.
static inline struct cutoff cutoff_of(struct heap *heap, double *values, size_t count, size_t most)
{
    if (count <= most)
        return (struct cutoff){-INFINITY};
    const double *kept = reals_sort(heap, values, count).items + count - most;
    struct cutoff cutoff = {kept[0], .drops_any = true};
    while (cutoff.tie_count < most && kept[cutoff.tie_count] == cutoff.least)
        cutoff.tie_count++;
    return cutoff;
}

// Call it once for each value.
static inline bool cutoff_keeps(struct cutoff *cutoff, double value)
{
    if (value != cutoff->least || !cutoff->tie_count)
        return value > cutoff->least;
    cutoff->tie_count--;
    return true;
}
