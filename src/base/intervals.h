// Sets of instants, as sorted intervals that neither overlap nor touch. A zeroed set is empty.
#pragma once

#include "base/arith.h"
#include "base/vec.h"

struct interval {
    int64_t start_ns, end_ns;
};

struct intervals {
    struct interval *items;
    size_t count, capacity;
};

static inline int64_t interval_length(struct interval interval) { return interval.end_ns - interval.start_ns; }

static inline int64_t interval_overlap(struct interval a, struct interval b)
{
    return max_i64(0, min_i64(a.end_ns, b.end_ns) - max_i64(a.start_ns, b.start_ns));
}

// Intervals that are added in order of their starts keep it a set. After any other order, call intervals_normalize.
static inline void intervals_add(struct heap *heap, struct intervals *set, int64_t start_ns, int64_t end_ns)
{
    struct interval *last = set->count ? vec_last(set) : NULL;
    if (last && start_ns <= last->end_ns && start_ns >= last->start_ns)
        last->end_ns = max_i64(last->end_ns, end_ns);
    else if (end_ns > start_ns)
        vec_push(heap, set, (struct interval){start_ns, end_ns});
}

// Appends those of another set. Call intervals_normalize afterwards.
void intervals_add_all(struct heap *heap, struct intervals *set, const struct intervals *more);
void intervals_normalize(struct heap *heap, struct intervals *set);

// The index of the first interval that ends after `time_ns`.
size_t intervals_find(const struct intervals *set, int64_t time_ns);
int64_t intervals_length(const struct intervals *set);
int64_t intervals_length_within(const struct intervals *set, struct interval window);
// A new set of what is in `set` but not in `taken`.
struct intervals intervals_without(struct heap *heap, const struct intervals *set, const struct intervals *taken);

enum { MOST_RANKED_SETS = 16 };
// Gives each instant of the window to the first of the sets that holds it, and stores each one's time in `shares_ns`.
void intervals_apportion(const struct intervals *const *sets, size_t count, struct interval window, int64_t *shares_ns);

// ---- A set with prefix sums, which tells how much of it lies in a window in logarithmic time

struct interval_sums {
    struct intervals set;
    int64_t *before_ns; // by interval: the length of those before it
};

// It borrows the set's items. When the heap fails it is empty.
struct interval_sums interval_sums_of(struct heap *heap, struct intervals set);
static inline int64_t interval_sums_length(const struct interval_sums *ruler)
{
    return ruler->set.count ? ruler->before_ns[ruler->set.count] : 0;
}
int64_t interval_sums_within(const struct interval_sums *ruler, struct interval window);
