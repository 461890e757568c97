#include "io/deflate.h"

#include "base/arith.h"

#include <isa-l/igzip_lib.h>

#define STEP_BYTES (256 * KIB)
// Where ISA-L's main loop takes a stream's first bytes, its output depends on the stream's address. A flush after them
// keeps them from that loop, so the same input always gives the same bytes.
#define OPENING_BYTES 4

struct deflater {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

struct deflater *deflater_create(struct heap *heap)
{
    struct deflater *deflater = HEAP_ARRAY(heap, struct deflater, 1);
    if (!deflater)
        return NULL;
    isal_deflate_init(&deflater->stream);
    deflater->stream.level = 1;
    deflater->stream.level_buf = deflater->tables;
    deflater->stream.level_buf_size = sizeof deflater->tables;
    deflater->stream.gzip_flag = IGZIP_GZIP;
    return deflater;
}

void deflater_add(struct deflater *deflater, struct bytes piece, bool last, struct buffer *out)
{
    struct isal_zstream *stream = &deflater->stream;
    while ((last ? stream->internal_state.state != ZSTATE_END : piece.size > 0) &&
           vec_reserve(out->heap, out, STEP_BYTES)) {
        bool opening = stream->total_in == 0;
        size_t offered = min_size(piece.size, opening ? OPENING_BYTES : STEP_BYTES);
        stream->flush = opening ? SYNC_FLUSH : NO_FLUSH;
        stream->next_in = (uint8_t *)piece.data;
        stream->avail_in = (uint32_t)offered;
        stream->end_of_stream = last && offered == piece.size;
        stream->next_out = (uint8_t *)out->items + out->count;
        stream->avail_out = STEP_BYTES;
        if (isal_deflate(stream) != COMP_OK) {
            heap_fail(out->heap);
            return;
        }
        piece = bytes_after(piece, offered - stream->avail_in);
        out->count += STEP_BYTES - stream->avail_out;
    }
}
