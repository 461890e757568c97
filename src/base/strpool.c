// Strings are packed into slabs, and found by XXH3 in a table with linear probing, at most half full.
#include "base/strpool.h"

#include "base/arith.h"
#include "base/shared_text.h"
#include "base/utf8.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct strpool_slot {
    uint32_t hash, id;
};

static ALWAYS_INLINE uint32_t hash_of(struct bytes text) { return (uint32_t)XXH3_64bits(text.data, text.size); }

// The slot that holds `text`, or else the empty one where it belongs.
static ALWAYS_INLINE struct strpool_slot *probe(const struct strpool *pool, struct bytes text, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct strpool_slot *slot = &pool->slots[i & (pool->slot_count - 1)];
        if (!slot->id || (slot->hash == hash && bytes_equal(pool->strings.items[slot->id - 1], text)))
            return slot;
    }
}

static bool add_slots(struct strpool *pool)
{
    size_t count = max_size(64, pool->slot_count * 2);
    struct strpool_slot *slots = HEAP_ARRAY(pool->heap, struct strpool_slot, count);
    if (!slots)
        return false;
    for (size_t old = 0; old < pool->slot_count; old++) {
        if (!pool->slots[old].id)
            continue;
        size_t i = pool->slots[old].hash;
        while (slots[i & (count - 1)].id)
            i++;
        slots[i & (count - 1)] = pool->slots[old];
    }
    heap_free(pool->heap, pool->slots);
    pool->slots = slots;
    pool->slot_count = count;
    return true;
}

static const char *store(struct strpool *pool, struct bytes text)
{
    if (text.size >= pool->spare_bytes) {
        pool->slab_bytes = min_size(max_size(KIB, pool->slab_bytes * 2), MIB);
        size_t size_bytes = max_size(pool->slab_bytes, text.size + 1);
        char *slab = heap_resize(pool->heap, NULL, size_bytes, 1);
        if (!slab)
            return NULL;
        pool->spare = slab;
        pool->spare_bytes = size_bytes;
    }
    char *copy = memcpy(pool->spare, text.data, text.size);
    copy[text.size] = '\0';
    pool->spare += text.size + 1;
    pool->spare_bytes -= text.size + 1;
    return copy;
}

static NEVER_INLINE uint32_t add(struct strpool *pool, struct bytes text, uint32_t hash)
{
    if (pool->strings.count >= INT32_MAX) {
        heap_fail(pool->heap);
        return 0;
    }
    if (pool->strings.count >= pool->slot_count / 2 && !add_slots(pool))
        return 0;
    struct bytes copy = {
        shared_text_suits(pool->heap, text) ? shared_text_get(pool->heap, text, hash) : store(pool, text), text.size};
    if (!copy.data || !vec_push(pool->heap, &pool->strings, copy))
        return 0;
    uint32_t id = (uint32_t)pool->strings.count;
    *probe(pool, text, hash) = (struct strpool_slot){hash, id};
    return id;
}

uint32_t strpool_intern(struct strpool *pool, struct bytes text)
{
    if (!text.size)
        return 0;
    uint32_t hash = hash_of(text);
    uint32_t id = pool->slots ? probe(pool, text, hash)->id : 0;
    return LIKELY(id) ? id : add(pool, text, hash);
}

uint32_t strpool_intern_valid(struct strpool *pool, struct bytes text)
{
    bool plain = true;
    for (size_t i = 0; i < text.size; i++)
        plain &= (signed char)text.data[i] > 0;
    if (plain)
        return strpool_intern(pool, text);
    CLEANUP(buffer_deinit) struct buffer valid = {.heap = pool->heap};
    utf8_add_valid(&valid, text);
    return strpool_intern(pool, buffer_bytes(&valid));
}

uint32_t strpool_find(const struct strpool *pool, struct bytes text)
{
    return text.size && pool->slots ? probe(pool, text, hash_of(text))->id : 0;
}
