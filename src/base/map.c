// Open addressing with linear probing, at most half full.
#include "base/map.h"

#include "base/arith.h"

struct map_entry {
    uint64_t key, value;
};

void map_deinit(struct map *map)
{
    heap_free(map->heap, map->entries);
    *map = (struct map){.heap = map->heap};
}

static struct map_entry *probe(struct map_entry *entries, size_t capacity, uint64_t key)
{
    uint64_t hash = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    for (size_t i = hash >> 32;; i++) {
        struct map_entry *entry = &entries[i & (capacity - 1)];
        if (entry->key == key || !entry->key)
            return entry;
    }
}

static bool grow(struct map *map)
{
    size_t capacity = max_size(16, map->capacity * 2);
    struct map_entry *entries = HEAP_ARRAY(map->heap, struct map_entry, capacity);
    if (!entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *probe(entries, capacity, map->entries[i].key) = map->entries[i];
    heap_free(map->heap, map->entries);
    map->entries = entries;
    map->capacity = capacity;
    return true;
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    if (!key)
        return map->value_of_zero;
    return map->entries ? probe(map->entries, map->capacity, key)->value : 0;
}

uint64_t *map_at(struct map *map, uint64_t key)
{
    if (!key)
        return &map->value_of_zero;
    if (map->count >= map->capacity / 2 && !grow(map)) {
        map->spare = 0;
        return &map->spare;
    }
    struct map_entry *entry = probe(map->entries, map->capacity, key);
    map->count += !entry->key;
    entry->key = key;
    return &entry->value;
}
