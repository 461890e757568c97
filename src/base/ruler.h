// A set of instants that tells how much of it lies in a window, without a walk over the intervals there.
#pragma once

#include "base/intervals.h"

struct ruler {
    struct intervals set;
    int64_t *before_ns; // by interval: the length of those before it
};

// It borrows the set's items. When the heap fails it is empty.
struct ruler ruler_of(struct heap *heap, struct intervals set);
static inline int64_t ruler_length(const struct ruler *ruler)
{
    return ruler->set.count ? ruler->before_ns[ruler->set.count] : 0;
}
int64_t ruler_length_within(const struct ruler *ruler, struct interval window);
