// A set of allocations that is freed at once. Any thread may call.
//
// Failure is sticky. Code that gets a null stops or carries on with less, and need not report it: the heap's owner
// asks heap_failed() before it uses any result. A zeroed heap is ready for use and has no limit.
#pragma once

#include "base/budget.h"
#include "base/bytes.h"
#include "base/compiler.h"

#include <stdatomic.h>

struct heap {
    pthread_mutex_t lock;
    struct heap_block *blocks;
    struct account *account; // charged for every block, if set
    struct heap_destructor *destructors;
    atomic_bool failed;
    // For a heap of tables or results, which base/spill.h then bounds. Set it before the first allocation.
    bool spills;
};

void heap_deinit(struct heap *heap);
// Has heap_deinit call destroy(object) first, for what a library allocated. When the heap fails it is called at once,
// and this returns false.
MUST_USE bool heap_at_deinit(struct heap *heap, void (*destroy)(void *object), void *object);

static inline bool heap_failed(const struct heap *heap) { return atomic_load(&heap->failed); }
static inline void heap_fail(struct heap *heap) { atomic_store(&heap->failed, true); }

// Zeroed room for `count` items, aligned for any type. A count of 0 gives a valid pointer.
MUST_USE void *heap_alloc(struct heap *heap, size_t count, size_t item_size);
#define HEAP_ARRAY(heap, type, count) ((type *)heap_alloc((heap), (count), sizeof(type)))
// Like realloc: added room is not zeroed, `data` may be null, and stays valid on failure.
MUST_USE void *heap_resize(struct heap *heap, void *data, size_t count, size_t item_size);
void heap_free(struct heap *heap, void *data);

// These two end in NUL, and give "" on failure.
const char *heap_text(struct heap *heap, struct bytes text);
const char *heap_format(struct heap *heap, const char *format, ...) PRINTF_LIKE(2, 3);
