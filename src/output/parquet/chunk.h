// One column of one row group, encoded as pages. Private to this folder.
#pragma once

#include "output/parquet/file.h"

// The numbers of parquet.thrift.
enum physical_type { PHYSICAL_BOOLEAN = 0, PHYSICAL_INT64 = 2, PHYSICAL_DOUBLE = 5, PHYSICAL_BYTE_ARRAY = 6 };
enum encoding { ENCODING_PLAIN = 0, ENCODING_RLE = 3, ENCODING_RLE_DICTIONARY = 8 };

enum physical_type physical_type_of(enum column_type type);

struct chunk_facts {
    size_t unpacked_bytes, packed_bytes; // with the pages' headers
    size_t dictionary_bytes;             // where the first page of data starts; 0 without a dictionary
    size_t null_count;
    bool has_bounds;
    struct bytes least, most; // encoded plainly, but for the length of a text
};

// What encoding needs from one chunk to the next. It belongs to one thread; start it zeroed but for the heap.
struct chunk_encoder {
    struct heap *heap;
    struct ZSTD_CCtx_s *compressor;
    struct buffer page, values, packed;
    VEC(uint32_t) levels, indexes;
};

void chunk_encoder_deinit(struct chunk_encoder *encoder);
// Appends the pages of the rows from `first` to `end`. The bounds live on the heap of `out`.
struct chunk_facts chunk_encode(struct chunk_encoder *encoder, const struct parquet_source *source, void *cursor,
                                size_t column, size_t first, size_t end, struct buffer *out);
