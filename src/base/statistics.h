// Summaries of a few figures.
#pragma once

#include "base/heap.h"

#include <stdint.h>

// Sorts the values. Of an even number it is the lower middle one; of none, 0.
int64_t median_of(struct heap *heap, int64_t *values, size_t count);
