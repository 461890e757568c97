// Growing arrays on a heap. A zeroed one is empty. Growth moves the items, so keep indexes rather than pointers.
// The macros evaluate `vec` more than once. They return false, and leave the vector as it was, when the heap fails.
#pragma once

#include "base/heap.h"

#define VEC(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity; \
    }

// Makes room for `extra` more items.
#define vec_reserve(heap, vec, extra) \
    (LIKELY((vec)->capacity - (vec)->count >= (extra) && (vec)->items) || \
     (vec_grow((heap), &(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof(__typeof__(*(vec)->items))) && \
      (vec)->items))

#define vec_push(heap, vec, ...) \
    (vec_reserve(heap, vec, 1) ? ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true) : false)

// Adds zeroed items until there are at least `wanted`.
#define vec_extend(heap, vec, wanted) \
    (LIKELY((vec)->count >= (wanted)) || \
     vec_fill((heap), &(vec)->items, &(vec)->capacity, &(vec)->count, (wanted), sizeof(__typeof__(*(vec)->items))))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(heap, vec) (heap_free((heap), (vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

// Declares `item` as a pointer to each item in turn. The vector must not grow meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared cannot have them
#define VEC_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items, *item##_end = (item) ? (item) + (vec)->count : NULL; \
         (item) != item##_end; (item)++)
// NOLINTEND(bugprone-macro-parentheses)

bool vec_grow(struct heap *heap, void *items_address, size_t *capacity, size_t wanted, size_t item_size);
bool vec_fill(struct heap *heap, void *items_address, size_t *capacity, size_t *count, size_t wanted, size_t item_size);
