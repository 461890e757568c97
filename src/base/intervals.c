// Union by sorting and merging, difference by a sweep over both sets, and lookups by binary search.
#include "base/intervals.h"

#include "base/sort.h"

#include <assert.h>

void intervals_add_all(struct heap *heap, struct intervals *set, const struct intervals *more)
{
    if (more->count && vec_reserve(heap, set, more->count)) {
        memcpy(set->items + set->count, more->items, more->count * sizeof *more->items);
        set->count += more->count;
    }
}

static ALWAYS_INLINE bool starts_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct interval *)a)->start_ns < ((const struct interval *)b)->start_ns;
}

void intervals_normalize(struct heap *heap, struct intervals *set)
{
    if (!set->count)
        return;
    sort_inline(heap, set->items, set->count, sizeof *set->items, starts_before, NULL);
    struct interval *last = set->items;
    VEC_EACH (next, set) {
        if (next->start_ns <= last->end_ns)
            last->end_ns = max_i64(last->end_ns, next->end_ns);
        else
            *++last = *next;
    }
    set->count = (size_t)(last - set->items) + 1;
}

size_t intervals_find(const struct intervals *set, int64_t time_ns)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t intervals_length(const struct intervals *set)
{
    int64_t length_ns = 0;
    VEC_EACH (interval, set)
        length_ns += interval_length(*interval);
    return length_ns;
}

int64_t intervals_length_within(const struct intervals *set, struct interval window)
{
    int64_t length_ns = 0;
    for (size_t i = intervals_find(set, window.start_ns); i < set->count && set->items[i].start_ns < window.end_ns; i++)
        length_ns += interval_overlap(set->items[i], window);
    return length_ns;
}

struct intervals intervals_without(struct heap *heap, const struct intervals *set, const struct intervals *taken)
{
    struct intervals rest = {0};
    size_t next = 0;
    VEC_EACH (interval, set) {
        int64_t from_ns = interval->start_ns;
        for (; next < taken->count && taken->items[next].start_ns < interval->end_ns; next++) {
            intervals_add(heap, &rest, from_ns, taken->items[next].start_ns);
            from_ns = max_i64(from_ns, taken->items[next].end_ns);
            if (from_ns > interval->end_ns)
                break;
        }
        intervals_add(heap, &rest, from_ns, interval->end_ns);
    }
    return rest;
}

// Divides the stretch among the sets from `rank` on: the first takes what it holds, and its gaps go to the next.
// `next` has each set's first interval that may still matter, as stretches come in order. The recursion is at most as
// deep as there are sets.
static void share_stretch(const struct intervals *const *sets, size_t count, size_t rank, struct interval stretch,
                          size_t *next, int64_t *shares_ns)
{
    for (; rank < count; rank++) {
        const struct intervals *set = sets[rank];
        size_t i = next[rank];
        while (i < set->count && set->items[i].end_ns <= stretch.start_ns)
            i++;
        for (; i < set->count && set->items[i].start_ns < stretch.end_ns; i++) {
            struct interval held = set->items[i];
            if (held.start_ns > stretch.start_ns)
                share_stretch(sets, count, rank + 1, (struct interval){stretch.start_ns, held.start_ns}, next,
                              shares_ns);
            shares_ns[rank] += interval_overlap(held, stretch);
            if (held.end_ns >= stretch.end_ns) {
                next[rank] = i;
                return;
            }
            stretch.start_ns = held.end_ns;
        }
        next[rank] = i;
    }
}

void intervals_apportion(const struct intervals *const *sets, size_t count, struct interval window, int64_t *shares_ns)
{
    assert(count <= MOST_RANKED_SETS);
    size_t next[MOST_RANKED_SETS];
    for (size_t rank = 0; rank < count; rank++) {
        next[rank] = intervals_find(sets[rank], window.start_ns);
        shares_ns[rank] = 0;
    }
    share_stretch(sets, count, 0, window, next, shares_ns);
}

// ---- Prefix sums

struct interval_sums interval_sums_of(struct heap *heap, struct intervals set)
{
    int64_t *before_ns = HEAP_ARRAY(heap, int64_t, set.count + 1);
    if (!before_ns)
        return (struct interval_sums){0};
    for (size_t i = 0; i < set.count; i++)
        before_ns[i + 1] = before_ns[i] + interval_length(set.items[i]);
    return (struct interval_sums){set, before_ns};
}

static int64_t length_before(const struct interval_sums *ruler, int64_t time_ns)
{
    size_t i = intervals_find(&ruler->set, time_ns);
    bool inside = i < ruler->set.count && ruler->set.items[i].start_ns < time_ns;
    return ruler->before_ns[i] + (inside ? time_ns - ruler->set.items[i].start_ns : 0);
}

int64_t interval_sums_within(const struct interval_sums *ruler, struct interval window)
{
    return ruler->set.count ? length_before(ruler, window.end_ns) - length_before(ruler, window.start_ns) : 0;
}
