// Interned strings of any bytes. Ids are dense, and 0 is the empty string. Start a pool as `{.heap = heap}`.
// Several threads may read a pool that nobody adds to.
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct strpool {
    struct heap *heap;
    VEC(struct bytes) strings; // by id, less 1
    struct strpool_slot *slots;
    size_t slot_count;
    char *spare; // unused end of the newest slab
    size_t spare_bytes, slab_bytes;
};

// Gives 0 when the heap fails.
uint32_t strpool_intern(struct strpool *pool, struct bytes text);
// As strpool_intern, with each byte of invalid UTF-8, and each NUL, replaced by U+FFFD.
uint32_t strpool_intern_valid(struct strpool *pool, struct bytes text);
// Gives 0 for a string that is not there.
uint32_t strpool_find(const struct strpool *pool, struct bytes text);

// The bytes never move, and a NUL follows them.
static inline struct bytes strpool_get(const struct strpool *pool, uint32_t id)
{
    return id ? pool->strings.items[id - 1] : BYTES("");
}

// One more than the greatest id: the length of an array that is indexed by id.
static inline size_t strpool_size(const struct strpool *pool) { return pool->strings.count + 1; }
