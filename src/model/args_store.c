// Each text is stored after its length, and each block is one zstd frame. A reader caches blocks, and evicts the least
// recently used.
#include "model/args_store.h"

#include <zstd.h>

void args_store_draft_init(struct args_store_draft *draft, struct heap *heap)
{
    *draft = (struct args_store_draft){.text.heap = heap, .packed.heap = heap};
}

void args_store_draft_deinit(struct args_store_draft *draft)
{
    ZSTD_freeCCtx(draft->compressor);
    buffer_deinit(&draft->text);
    buffer_deinit(&draft->packed);
}

void args_store_draft_clear(struct args_store_draft *draft) { draft->text.count = draft->packed.count = 0; }

int64_t args_store_draft_add(struct args_store_draft *draft, struct bytes text)
{
    int64_t place = (int64_t)draft->text.count;
    uint32_t size = (uint32_t)text.size;
    buffer_add(&draft->text, (struct bytes){(const char *)&size, sizeof size});
    buffer_add(&draft->text, text);
    return place;
}

void args_store_draft_pack(struct args_store_draft *draft)
{
    struct buffer *text = &draft->text, *packed = &draft->packed;
    if (!text->count || packed->count || !vec_reserve(packed->heap, packed, ZSTD_compressBound(text->count)))
        return;
    if (!draft->compressor && !(draft->compressor = ZSTD_createCCtx())) {
        heap_fail(packed->heap);
        return;
    }
    enum { LEVEL = -5 }; // without entropy coding, and with few searches
    size_t size =
        ZSTD_compressCCtx(draft->compressor, packed->items, packed->capacity, text->items, text->count, LEVEL);
    if (ZSTD_isError(size))
        heap_fail(packed->heap);
    else
        packed->count = size;
}

int64_t args_store_add(struct args_store *args_store, struct heap *heap, struct args_store_draft *draft)
{
    int64_t base = (int64_t)args_store->blocks.count << 32;
    args_store_draft_pack(draft);
    char *packed = draft->packed.count ? heap_resize(heap, NULL, draft->packed.count, 1) : NULL;
    if (packed) {
        memcpy(packed, draft->packed.items, draft->packed.count);
        vec_push(heap, &args_store->blocks, (struct args_store_block){packed, draft->packed.count, draft->text.count});
    }
    return base;
}

static bool unpack(struct args_store_reader *reader, size_t index, struct args_store_copy *copy)
{
    const struct args_store_block *block = &reader->args_store->blocks.items[index];
    char *text = heap_resize(reader->heap, copy->text, block->text_bytes + ARGS_STORE_PADDING, 1);
    if (!text)
        return false;
    *copy = (struct args_store_copy){.text = text, .block = index};
    memset(text + block->text_bytes, 0, ARGS_STORE_PADDING);
    if (ZSTD_decompress(text, block->text_bytes, block->packed, block->packed_bytes) == block->text_bytes)
        return true;
    heap_fail(reader->heap);
    return false;
}

struct bytes args_store_read(struct args_store_reader *reader, int64_t place)
{
    size_t index = (size_t)(place >> 32);
    struct args_store_copy *found = NULL, *oldest = reader->copies;
    for (struct args_store_copy *copy = reader->copies; !found && copy < reader->copies + COUNT_OF(reader->copies);
         copy++) {
        if (copy->used_at && copy->block == index)
            found = copy;
        else if (copy->used_at < oldest->used_at)
            oldest = copy;
    }
    if (!found && !unpack(reader, index, found = oldest))
        return BYTES("");
    found->used_at = ++reader->uses;
    const char *entry = found->text + (uint32_t)place;
    uint32_t size;
    memcpy(&size, entry, sizeof size);
    return (struct bytes){entry + sizeof size, size};
}
