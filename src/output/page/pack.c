#include "output/page/pack.h"

#include "base/arith.h"
#include "base/sort.h"
#include "io/deflate.h"

static bool is_longer(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct private_folder *)a)->path.size > ((const struct private_folder *)b)->path.size;
}

void privacy_add(struct privacy *privacy, struct heap *heap, const char *folder, const char *stand_in)
{
    struct bytes path = bytes_of(folder ? folder : "");
    while (bytes_drop_suffix(&path, "/")) {
    }
    if (!bytes_starts(path, "/"))
        return;
    path = bytes_of(heap_format(heap, "%.*s/", BYTES_ARG(path)));
    VEC_EACH (known, &privacy->folders)
        if (bytes_equal(known->path, path))
            return;
    if (path.size && vec_push(heap, &privacy->folders, (struct private_folder){path, stand_in}))
        vec_sort(heap, &privacy->folders, is_longer, NULL);
}

void pack_deinit(struct pack *pack) { buffer_deinit(&pack->out); }

void pack_real(struct pack *pack, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    for (int shift = 0; shift < 64; shift += 8)
        buffer_add_char(&pack->out, (char)(bits >> shift));
}

static bool continues_name(char c)
{
    return is_digit(c) || (unsigned char)((c | 0x20) - 'a') < 26 || (c && strchr("._-", c));
}

// The private folder with which the text starts, with or without its last slash; `*size` is what it takes of the text.
static const struct private_folder *folder_at(const struct privacy *privacy, struct bytes text, size_t *size)
{
    VEC_EACH (folder, &privacy->folders) {
        *size = folder->path.size - 1;
        if (text.size < *size || memcmp(text.data, folder->path.data, *size) != 0)
            continue;
        if (text.size > *size && continues_name(text.data[*size]))
            continue;
        *size += text.size > *size && text.data[*size] == '/';
        return folder;
    }
    return NULL;
}

// Leaves `out` without items if the text names no private folder.
static void replace_folders(const struct privacy *privacy, struct bytes text, struct buffer *out)
{
    const char *copied = text.data, *end = text.data + text.size;
    for (const char *at = text.data; at < end && (at = memchr(at, '/', (size_t)(end - at)));) {
        size_t size;
        bool starts_path = at == text.data || !continues_name(at[-1]);
        const struct private_folder *folder = starts_path ? folder_at(privacy, bytes_between(at, end), &size) : NULL;
        if (folder && vec_reserve(out->heap, out, 1)) {
            buffer_add(out, bytes_between(copied, at));
            buffer_add_text(out, folder->stand_in);
            copied = at + size;
        }
        at += folder ? size : 1;
    }
    if (out->items)
        buffer_add(out, bytes_between(copied, end));
}

void pack_text(struct pack *pack, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer cleaned = {.heap = pack->out.heap};
    if (pack->privacy && text.size)
        replace_folders(pack->privacy, text, &cleaned);
    if (cleaned.items)
        text = buffer_bytes(&cleaned);
    pack_count(pack, text.size);
    buffer_add(&pack->out, text);
}

struct bytes pack_finish(struct pack *pack, struct heap *heap)
{
    struct heap *scratch = pack->out.heap;
    CLEANUP(buffer_deinit) struct buffer packed = {.heap = scratch};
    struct deflater *deflater = deflater_create(scratch);
    if (deflater)
        deflater_add(deflater, buffer_bytes(&pack->out), true, &packed);
    heap_free(scratch, deflater);
    pack->out.count = 0;
    if (heap_failed(scratch))
        heap_fail(heap);
    struct bytes result = {heap_text(heap, buffer_bytes(&packed)), packed.count};
    return heap_failed(heap) ? BYTES("") : result;
}
