// A hash table from one 64-bit integer to another. An absent key has the value 0. Start one as `{.heap = heap}`.
#pragma once

#include "base/heap.h"

#include <stdint.h>

struct map {
    struct heap *heap;
    struct map_entry *entries;
    size_t count, capacity;
    uint64_t value_of_zero; // key 0 marks a free entry, so its value lives here
    uint64_t spare;
};

void map_deinit(struct map *map);
uint64_t map_get(const struct map *map, uint64_t key);
// Where the key's value is, until the next call. When the heap fails, it is a place that holds 0 and is not kept.
uint64_t *map_at(struct map *map, uint64_t key);

static inline uint64_t map_pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }
