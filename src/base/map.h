// A hash table from one 64-bit integer to another. An absent key has the value 0. Start one as `{.heap = heap}`.
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct map {
    struct heap *heap;
    struct map_entry *entries;
    size_t count, capacity;
    uint64_t value_of_zero; // key 0 marks a free entry, so its value lives here
    uint64_t spare;         // what map_at gives when the heap fails
};

void map_deinit(struct map *map);
uint64_t map_get(const struct map *map, uint64_t key);
// Where the key's value is, until the next call. When the heap fails, it is a place that holds 0 and is not kept.
uint64_t *map_at(struct map *map, uint64_t key);

static inline uint64_t map_pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

// A pointer to the item of a vector that the map keeps for `key`. A new key adds the last argument as its item.
// Null when the heap fails. The map holds each item's index plus 1.
#define map_item(map, key, vec, ...) \
    __extension__({ \
        uint64_t *number_ = map_at((map), (key)); \
        if (!*number_ && vec_push((map)->heap, vec, __VA_ARGS__)) \
            *number_ = (vec)->count; \
        (*number_ && (vec)->items) ? &(vec)->items[*number_ - 1] : NULL; \
    })
