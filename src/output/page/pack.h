// The encoding of all that the page reads: a row of integers, reals and texts, in gzip. web/src/data/pack.ts decodes
// it.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

// Of the packs and their names. The page refuses any other.
enum { PAGE_DATA_VERSION = 1 };

// Folders of this machine that a file for others must not name.
struct private_folder {
    struct bytes path; // absolute, ending in '/'
    const char *stand_in;
};

struct privacy {
    VEC(struct private_folder) folders; // the longest first
};

// Keeps the folder out of packs. Text that has it gets `stand_in` instead.
void privacy_add(struct privacy *privacy, struct heap *heap, const char *folder, const char *stand_in);

// Start one as `{.out.heap = heap, .privacy = privacy}`; the latter may be null.
struct pack {
    struct buffer out;
    const struct privacy *privacy;
};

void pack_deinit(struct pack *pack);

// Seven bits to a byte, the lowest first.
static inline void pack_count(struct pack *pack, uint64_t value)
{
    struct buffer *out = &pack->out;
    if (!vec_reserve(out->heap, out, 10))
        return;
    for (; value >= 0x80; value >>= 7)
        out->items[out->count++] = (char)(value | 0x80);
    out->items[out->count++] = (char)value;
}

static inline uint64_t zigzag(int64_t value) { return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0); }
static inline void pack_integer(struct pack *pack, int64_t value) { pack_count(pack, zigzag(value)); }
void pack_real(struct pack *pack, double value);
void pack_text(struct pack *pack, struct bytes text);
static inline void pack_string(struct pack *pack, const char *text) { pack_text(pack, bytes_of(text ? text : "")); }

// Gives the pack, compressed, as a copy on `heap`, and leaves it empty. When either heap has failed, so has `heap`.
struct bytes pack_finish(struct pack *pack, struct heap *heap);

// Named packs: all that a file holds, or what a server keeps of a run. Start one as `{.heap = heap}`.
struct bundle {
    struct heap *heap;
    struct bundle_entry {
        const char *name; // letters, digits, '_' and '/'
        struct bytes packed;
    } * items;
    size_t count, capacity;
};

// Borrows both.
static inline void bundle_add(struct bundle *bundle, const char *name, struct bytes packed)
{
    vec_push(bundle->heap, bundle, (struct bundle_entry){name, packed});
}
