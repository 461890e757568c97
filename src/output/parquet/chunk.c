#include "output/parquet/chunk.h"

#include "io/protobuf_write.h"
#include "output/parquet/thrift.h"

#include <stdio.h>
#include <zstd.h>

enum { PAGE_DATA = 0, PAGE_DICTIONARY = 2, LEVEL = 1, LONGEST_BOUND = 1024, GROUP = 8 };
#define PAGE_BYTES MIB
// Past this the rest of a chunk is written plainly, as other writers do.
#define MOST_DICTIONARY_BYTES (16 * MIB)

enum physical_type physical_type_of(enum column_type type)
{
    if (type <= COLUMN_LABEL)
        return PHYSICAL_BYTE_ARRAY;
    return type == COLUMN_REAL || type == COLUMN_PERCENT ? PHYSICAL_DOUBLE
           : type == COLUMN_FLAG                         ? PHYSICAL_BOOLEAN
                                                         : PHYSICAL_INT64;
}

void chunk_encoder_deinit(struct chunk_encoder *encoder) { ZSTD_freeCCtx(encoder->compressor); }

// ---- Runs and packed bits

static void add_packed(struct buffer *out, const uint32_t *numbers, size_t count, unsigned width)
{
    size_t padded = (count + GROUP - 1) / GROUP * GROUP;
    if (!vec_reserve(out->heap, out, padded / GROUP * width))
        return;
    char *at = out->items + out->count;
    uint64_t bits = 0;
    for (size_t i = 0, held = 0; i < padded; i++) {
        bits |= (uint64_t)(i < count ? numbers[i] : 0) << held;
        for (held += width; held >= 8; held -= 8, bits >>= 8)
            *at++ = (char)bits;
    }
    out->count = (size_t)(at - out->items);
}

static size_t run_length(const uint32_t *numbers, size_t count)
{
    size_t length = 1;
    while (length < count && numbers[length] == numbers[0])
        length++;
    return length;
}

// Parquet's hybrid of the two. Packed stretches are whole groups, so a run can only start where one of them would.
static void add_hybrid(struct buffer *out, const uint32_t *numbers, size_t count, unsigned width)
{
    for (size_t at = 0, end; at < count; at = end) {
        if (run_length(numbers + at, min_size(count - at, GROUP)) == min_size(count - at, GROUP)) {
            end = at + run_length(numbers + at, count - at);
            pb_add_varint(out, (end - at) << 1);
            buffer_add(out, (struct bytes){(const char *)&numbers[at], (width + 7) / 8});
            continue;
        }
        for (end = at + GROUP; end < count && run_length(numbers + end, min_size(count - end, GROUP)) < GROUP;)
            end += GROUP;
        pb_add_varint(out, (end - at) / GROUP << 1 | 1);
        add_packed(out, numbers + at, min_size(end, count) - at, width);
    }
}

// ---- Pages

struct chunking {
    struct chunk_encoder *encoder;
    enum physical_type type;
    struct chunk_facts facts;
    struct buffer pages;
    bool uses_dictionary;
    struct strpool dictionary;
    size_t dictionary_bytes;
    VEC(uint32_t) ids; // by a value's key
    struct value least, most;
};

static void add_page(struct chunking *c, int kind, enum encoding encoding, size_t count, struct buffer *out)
{
    struct chunk_encoder *e = c->encoder;
    e->compressor = e->compressor ? e->compressor : ZSTD_createCCtx();
    e->packed.count = 0;
    size_t room = ZSTD_compressBound(e->page.count), size = 0, before = out->count;
    if (!e->compressor || !vec_reserve(e->heap, &e->packed, room) ||
        ZSTD_isError(
            size = ZSTD_compressCCtx(e->compressor, e->packed.items, room, e->page.items, e->page.count, LEVEL))) {
        heap_fail(e->heap);
        return;
    }
    struct thrift header = {.out = out};
    thrift_begin(&header, THRIFT_ELEMENT);
    thrift_i32(&header, 1, kind);
    thrift_i32(&header, 2, (int64_t)e->page.count);
    thrift_i32(&header, 3, (int64_t)size);
    thrift_begin(&header, kind == PAGE_DATA ? 5 : 7);
    thrift_i32(&header, 1, (int64_t)count);
    thrift_i32(&header, 2, encoding);
    for (int id = 3; kind == PAGE_DATA && id <= 4; id++) // how its levels are encoded
        thrift_i32(&header, id, ENCODING_RLE);
    thrift_end(&header);
    thrift_end(&header);
    c->facts.unpacked_bytes += out->count - before + e->page.count;
    buffer_add(out, (struct bytes){e->packed.items, size});
    e->page.count = 0;
}

static void end_data_page(struct chunking *c)
{
    struct chunk_encoder *e = c->encoder;
    if (!e->levels.count)
        return;
    buffer_add(&e->page, BYTES("size"));
    add_hybrid(&e->page, e->levels.items, e->levels.count, 1);
    uint32_t size = (uint32_t)(e->page.count - sizeof size);
    if (heap_failed(e->heap))
        return;
    memcpy(e->page.items, &size, sizeof size);
    bool by_index = c->uses_dictionary && e->indexes.count;
    if (by_index) {
        unsigned width = 32 - (unsigned)__builtin_clz((unsigned)(c->dictionary.strings.count - 1) | 1);
        buffer_add_char(&e->page, (char)width);
        add_hybrid(&e->page, e->indexes.items, e->indexes.count, width);
    } else if (c->type == PHYSICAL_BOOLEAN) {
        add_packed(&e->page, e->indexes.items, e->indexes.count, 1);
    }
    buffer_add(&e->page, buffer_bytes(&e->values));
    add_page(c, PAGE_DATA, by_index ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN, e->levels.count, &c->pages);
    e->levels.count = e->indexes.count = e->values.count = 0;
}

static void add_plain_text(struct buffer *out, struct bytes text)
{
    uint32_t size = (uint32_t)text.size;
    buffer_add(out, (struct bytes){(const char *)&size, sizeof size});
    buffer_add(out, text);
}

// ---- Values

static int compare_texts(struct bytes a, struct bytes b)
{
    int order = memcmp(a.data, b.data, min_size(a.size, b.size));
    return order ? order : compare_i64((int64_t)a.size, (int64_t)b.size);
}

static ALWAYS_INLINE void widen(struct chunking *c, struct value value)
{
    bool is_first = !c->least.type;
    if (is_first || (value.type == VALUE_INTEGER ? value.integer < c->least.integer
                     : value.type == VALUE_REAL  ? value.real < c->least.real
                                                 : compare_texts(value.text, c->least.text) < 0))
        c->least = value;
    if (is_first || (value.type == VALUE_INTEGER ? value.integer > c->most.integer
                     : value.type == VALUE_REAL  ? value.real > c->most.real
                                                 : compare_texts(value.text, c->most.text) > 0))
        c->most = value;
}

static void add_text(struct chunking *c, struct value value)
{
    struct chunk_encoder *e = c->encoder;
    char digits[24];
    if (value.type == VALUE_INTEGER) // a label
        value = value_of_text(
            (struct bytes){digits, (size_t)snprintf(digits, sizeof digits, "%lld", (long long)value.integer)}, 0);
    if (!c->uses_dictionary) {
        add_plain_text(&e->values, value.text);
        return;
    }
    uint32_t id = value.key < c->ids.count ? c->ids.items[value.key] : 0;
    if (!id) {
        size_t count = c->dictionary.strings.count;
        id = strpool_intern(&c->dictionary, value.text);
        c->dictionary_bytes += id > count ? value.text.size : 0;
        if (value.key && vec_extend(c->dictionary.heap, &c->ids, (size_t)value.key + 1))
            c->ids.items[value.key] = id;
    }
    vec_push(e->heap, &e->indexes, id - 1);
}

static ALWAYS_INLINE void add_value(struct chunking *c, struct value value)
{
    struct chunk_encoder *e = c->encoder;
    vec_push(e->heap, &e->levels, value.type != VALUE_NULL);
    if (value.type == VALUE_NULL) {
        c->facts.null_count++;
    } else if (c->type == PHYSICAL_BYTE_ARRAY) {
        add_text(c, value);
    } else if (c->type == PHYSICAL_BOOLEAN) {
        vec_push(e->heap, &e->indexes, value.integer != 0);
    } else {
        widen(c, value);
        buffer_add(&e->values, (struct bytes){(const char *)&value.integer, sizeof value.integer});
    }
    bool gives_up = c->uses_dictionary && c->dictionary_bytes > MOST_DICTIONARY_BYTES;
    if (UNLIKELY(e->values.count >= PAGE_BYTES || gives_up)) {
        end_data_page(c);
        c->uses_dictionary &= !gives_up;
    }
}

static struct bytes bound_of(struct heap *heap, struct value value)
{
    struct bytes bytes =
        value.type == VALUE_TEXT ? value.text : (struct bytes){(const char *)&value.integer, sizeof value.integer};
    return (struct bytes){heap_text(heap, bytes), bytes.size};
}

static void set_bounds(struct chunking *c, struct heap *heap)
{
    for (size_t i = 0; c->uses_dictionary && i < c->dictionary.strings.count; i++)
        widen(c, value_of_text(c->dictionary.strings.items[i], 0));
    if (c->least.type == VALUE_REAL && c->least.real == 0)
        c->least.real = -0.0; // as the format asks
    c->facts.has_bounds = c->least.type && (c->least.type != VALUE_TEXT ||
                                            max_size(c->least.text.size, c->most.text.size) <= LONGEST_BOUND);
    if (c->facts.has_bounds) {
        c->facts.least = bound_of(heap, c->least);
        c->facts.most = bound_of(heap, c->most);
    }
}

struct chunk_facts chunk_encode(struct chunk_encoder *encoder, const struct parquet_source *source, void *cursor,
                                size_t column, size_t first, size_t end, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const struct column *declared = &source->decl->columns[column];
    struct chunking c = {encoder, physical_type_of(declared->type), .pages.heap = &heap, .dictionary.heap = &heap};
    // Arguments hold ids, so they never repeat.
    c.uses_dictionary = c.type == PHYSICAL_BYTE_ARRAY && strcmp(declared->name, "args") != 0;
    encoder->page.heap = encoder->values.heap = encoder->packed.heap = encoder->heap;
    for (size_t row = first; row < end; row++)
        add_value(&c, source->get(cursor, row, column));
    end_data_page(&c);
    set_bounds(&c, out->heap);
    size_t start = out->count;
    VEC_EACH (text, &c.dictionary.strings)
        add_plain_text(&encoder->page, *text);
    if (c.dictionary.strings.count)
        add_page(&c, PAGE_DICTIONARY, ENCODING_PLAIN, c.dictionary.strings.count, out);
    c.facts.dictionary_bytes = out->count - start;
    buffer_add(out, buffer_bytes(&c.pages));
    c.facts.packed_bytes = out->count - start;
    if (heap_failed(&heap))
        heap_fail(out->heap);
    return c.facts;
}
