// zstd, by libzstd. Frames follow one another, and only zeros may follow the last.
#include "io/decoders.h"

#include <errno.h>
#include <zstd.h>
#include <zstd_errors.h>

#define INPUT_BYTES (128 * KIB)

struct zstd {
    struct stream stream;
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    char *input_room;
    size_t wanted_bytes; // what the decoder asks for next; 0 between frames
    bool ended;
};

// A call that fails does not say how much it wrote. So each call is given one block at most, and either input or room
// for output but not both: then a failure loses nothing but the bad block, whatever the size of our reads.
static size_t feed(struct zstd *zstd)
{
    enum { SHORTEST_HEADER_BYTES = 5 };
    size_t wanted = zstd->wanted_bytes ? zstd->wanted_bytes : SHORTEST_HEADER_BYTES;
    ZSTD_inBuffer part = zstd->input;
    if (part.size - part.pos > wanted)
        part.size = part.pos + wanted;
    char none;
    size_t result = ZSTD_decompressStream(zstd->context, &(ZSTD_outBuffer){&none, 0, 0}, &part);
    zstd->input.pos = part.pos;
    return result;
}

static bool has_input(struct zstd *zstd)
{
    struct stream *below = zstd->stream.below;
    if (zstd->input.pos == zstd->input.size)
        zstd->input = (ZSTD_inBuffer){zstd->input_room, below->read(below, zstd->input_room, INPUT_BYTES), 0};
    return zstd->input.size > 0;
}

// Between frames: whether another may start here. If not, the rest of the file is passed over.
static bool has_frame(struct zstd *zstd)
{
    if (!has_input(zstd))
        return false;
    // The first byte of a frame's magic number, or of a skippable frame's.
    char first = zstd->input_room[zstd->input.pos];
    if (first == 0x28 || (first & 0xf0) == 0x50)
        return true;
    while (has_input(zstd) && !zstd->input_room[zstd->input.pos])
        zstd->input.pos++;
    if (zstd->input.pos < zstd->input.size)
        source_set_fault(zstd->stream.source, FAULT_DAMAGED,
                         "what follows a zstd frame is not zstd, so the rest of the file is lost");
    return false;
}

static size_t read_zstd(struct stream *stream, char *out, size_t size)
{
    struct zstd *zstd = (struct zstd *)stream;
    ZSTD_outBuffer output = {out, size, 0};
    while (!zstd->ended) {
        size_t result = 0;
        if (zstd->wanted_bytes)
            result = ZSTD_decompressStream(zstd->context, &output, &(ZSTD_inBuffer){"", 0, 0});
        if (!ZSTD_isError(result)) {
            zstd->wanted_bytes = result;
            if (output.pos == output.size)
                break;
            zstd->ended = result ? !has_input(zstd) : !has_frame(zstd);
            if (!zstd->ended)
                result = zstd->wanted_bytes = feed(zstd);
            else if (result)
                source_set_fault(stream->source, FAULT_CUT, "the zstd stream ends early");
        }
        if (ZSTD_isError(result)) {
            zstd->ended = true;
            bool starved = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
            if (starved)
                source_note_failure(stream->source, ENOMEM);
            source_set_fault(stream->source, FAULT_DAMAGED,
                             starved ? "out of memory for zstd" : "the zstd data is corrupt");
        }
    }
    return output.pos;
}

static void deinit_zstd(struct stream *stream) { ZSTD_freeDCtx(((struct zstd *)stream)->context); }

bool zstd_push(struct source *source)
{
    struct zstd *zstd = source_push(source, sizeof *zstd, read_zstd);
    if (!zstd)
        return false;
    zstd->stream.deinit = deinit_zstd;
    zstd->context = ZSTD_createDCtx();
    zstd->input_room = heap_resize(&source->heap, NULL, INPUT_BYTES, 1);
    if (!zstd->context || !zstd->input_room)
        return false;
    // Accept what `zstd --long=31` writes.
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return true;
}
