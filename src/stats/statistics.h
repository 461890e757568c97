// Summaries of a few figures.
#pragma once

#include "base/heap.h"

#include <stdint.h>

// Sorts the values. Of an even number it is the lower middle one; of none, 0.
int64_t median_of(struct heap *heap, int64_t *values, size_t count);

// A mean and the spread around it, a value at a time. `{.count = n}` has seen n zeros.
struct running_mean {
    size_t count;
    double mean, squares; // the summed squares of the distances from the mean
};

void running_mean_add(struct running_mean *mean, double value);
// The standard error of the mean, of two values or more.
double running_mean_error(const struct running_mean *mean);
