// Numbers are zigzag varints, texts have their length before them, and packed data is one zstd frame.
#include "io/wire.h"

#include <zstd.h>
#include <zstd_errors.h>

// No zstd frame holds more than this many times its size.
enum { MOST_COMPRESSION = 1 << 16, LEVEL = 3 };

size_t wire_index(struct pb_reader *reader, size_t bound)
{
    uint64_t value = (uint64_t)wire_number(reader);
    if (value >= bound)
        wire_fail(reader);
    return reader->fault ? 0 : value;
}

size_t wire_count(struct pb_reader *reader) { return wire_index(reader, (size_t)(reader->end - reader->at)); }

void wire_add_bytes(struct buffer *out, struct bytes text)
{
    wire_add_size(out, text.size);
    buffer_add(out, text);
}

struct bytes wire_bytes(struct pb_reader *reader)
{
    size_t size = wire_count(reader);
    if (size > (size_t)(reader->end - reader->at))
        wire_fail(reader);
    if (reader->fault)
        return BYTES("");
    reader->at += size;
    return (struct bytes){reader->at - size, size};
}

void wire_add_text(struct buffer *out, const char *text)
{
    wire_add_bytes(out, (struct bytes){text, text ? strlen(text) + 1 : 0});
}

const char *wire_text(struct pb_reader *reader, struct heap *heap)
{
    struct bytes text = wire_bytes(reader);
    return text.size ? heap_text(heap, text) : NULL;
}

void wire_add_packed(struct buffer *out, struct bytes data)
{
    size_t room = ZSTD_compressBound(data.size);
    char *frame = heap_resize(out->heap, NULL, room, 1);
    size_t size = frame ? ZSTD_compress(frame, room, data.data, data.size, LEVEL) : 0;
    if (ZSTD_isError(size)) {
        heap_fail(out->heap);
    } else {
        wire_add_size(out, data.size);
        wire_add_bytes(out, (struct bytes){frame, size});
    }
    heap_free(out->heap, frame);
}

struct wire_packed wire_packed(struct pb_reader *reader)
{
    struct wire_packed packed = {.size = (size_t)wire_number(reader)};
    packed.frame = wire_bytes(reader);
    if (packed.size / MOST_COMPRESSION > packed.frame.size)
        wire_fail(reader);
    return reader->fault ? (struct wire_packed){0, BYTES("")} : packed;
}

struct pb_reader wire_unpack(struct wire_packed packed, struct buffer *to)
{
    to->count = 0;
    bool has_room = vec_reserve(to->heap, to, packed.size + 1);
    size_t size = has_room ? ZSTD_decompress(to->items, packed.size, packed.frame.data, packed.frame.size) : 0;
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        heap_fail(to->heap);
    bool whole = has_room && size == packed.size;
    to->count = whole ? packed.size : 0;
    struct pb_reader reader = pb_reader_of(buffer_bytes(to));
    reader.fault = whole ? PB_OK : PB_CUT;
    return reader;
}
