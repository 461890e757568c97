// The one sort: a natural merge sort in the manner of Timsort. It is stable, and quick on input that is a few sorted
// runs, as traces are.
#pragma once

#include "base/arith.h"
#include "base/heap.h"

// Whether `a` must come before `b`.
typedef bool sort_before(const void *a, const void *b, const void *context);

// When the heap fails, the items are left in some order. An item has at most SORT_ITEM_MAX bytes.
void sort_stable(struct heap *heap, void *items, size_t count, size_t item_size, sort_before *before,
                 const void *context);
#define vec_sort(heap, vec, before, context) \
    sort_stable((heap), (vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), (before), (context))

// What follows is the algorithm itself. A hot caller uses sort_inline to have its size and order compiled in.

enum { SORT_ITEM_MAX = 512, SORT_SHORTEST_RUN = 16 };

struct sorter {
    struct heap *heap;
    char *items, *scratch;
    size_t item_size;
    sort_before *before;
    const void *context;
};

// Returns the end of the sorted run at `start`, made SORT_SHORTEST_RUN long by insertion if it is shorter.
static ALWAYS_INLINE size_t sort_next_run(const struct sorter *s, size_t start, size_t count)
{
    size_t size = s->item_size, end = start + 1;
    while (end < count && !s->before(s->items + end * size, s->items + (end - 1) * size, s->context))
        end++;
    for (; end < count && end - start < SORT_SHORTEST_RUN; end++) {
        _Alignas(max_align_t) char held[SORT_ITEM_MAX];
        memcpy(held, s->items + end * size, size);
        size_t at = end;
        for (; at > start && s->before(held, s->items + (at - 1) * size, s->context); at--)
            memcpy(s->items + at * size, s->items + (at - 1) * size, size);
        memcpy(s->items + at * size, held, size);
    }
    return end;
}

// The first index in [low, high) that comes after `key`; with `or_equal`, the first that does not come before it.
static ALWAYS_INLINE size_t sort_bound(const struct sorter *s, size_t low, size_t high, const void *key, bool or_equal)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const void *item = s->items + middle * s->item_size;
        if (or_equal ? s->before(item, key, s->context) : !s->before(key, item, s->context))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Merges [low, middle) with [middle, high). Only the stretch where they interleave moves, by way of its shorter side.
static ALWAYS_INLINE bool sort_merge(struct sorter *s, size_t low, size_t middle, size_t high)
{
    size_t size = s->item_size;
    char *seam = s->items + middle * size;
    low = sort_bound(s, low, middle, seam, false);
    if (low == middle)
        return true;
    high = sort_bound(s, middle, high, seam - size, true);
    size_t moved = min_size(middle - low, high - middle);
    char *scratch = heap_resize(s->heap, s->scratch, moved, size);
    if (!scratch)
        return false;
    s->scratch = scratch;
    char *first = s->items + low * size, *last = s->items + high * size, *scratch_end = scratch + moved * size;
    if (moved == middle - low) {
        memcpy(scratch, first, moved * size);
        char *left = scratch, *right = seam, *out = first;
        for (; left < scratch_end && right < last; out += size) {
            bool take_right = s->before(right, left, s->context);
            memcpy(out, take_right ? right : left, size);
            right += take_right ? size : 0;
            left += take_right ? 0 : size;
        }
        memcpy(out, left, (size_t)(scratch_end - left));
    } else {
        memcpy(scratch, seam, moved * size);
        char *left = seam, *right = scratch_end;
        for (char *out = last; left > first && right > scratch; out -= size) {
            bool take_left = s->before(right - size, left - size, s->context);
            memcpy(out - size, (take_left ? left : right) - size, size);
            left -= take_left ? size : 0;
            right -= take_left ? 0 : size;
        }
        memcpy(first, scratch, (size_t)(right - scratch));
    }
    return true;
}

static ALWAYS_INLINE void sort_inline(struct heap *heap, void *items, size_t count, size_t item_size,
                                      sort_before *before, const void *context)
{
    struct sorter s = {heap, items, NULL, item_size, before, context};
    size_t starts[66], depth = 0; // pending runs, each more than twice as long as the next
    for (size_t end = 0; end < count;) {
        starts[depth++] = end;
        end = sort_next_run(&s, end, count);
        while (depth > 1 && (end == count || starts[depth - 1] - starts[depth - 2] <= 2 * (end - starts[depth - 1]))) {
            if (!sort_merge(&s, starts[depth - 2], starts[depth - 1], end)) {
                end = count;
                break;
            }
            depth--;
        }
    }
    heap_free(heap, s.scratch);
}
