// Adapts ISA-L, libzstd and iconv to streams. Every byte before damage is delivered, whatever the size of the reads.
#include "io/codecs.h"

#include "base/arith.h"
#include "base/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define INPUT_BYTES (128 * KIB)

void *byte_stream_push(struct heap *heap, struct byte_stream **top, size_t size,
                       size_t (*read)(struct byte_stream *, char *, size_t))
{
    struct byte_stream *stream = heap_alloc(heap, 1, size), *below = *top;
    if (stream) {
        *stream = (struct byte_stream){.read = read, .below = below, .fault = below->fault, .watch = below->watch};
        *top = stream;
    }
    return stream;
}

static void set_fault(struct byte_stream *stream, enum fault_kind kind, const char *reason)
{
    if (!stream->fault->kind)
        *stream->fault = (struct fault){kind, reason};
}

// ---- gzip, by ISA-L. Members follow one another, and only zeros may follow the last

// Sniffing needs little, so the first read is short.
#define FIRST_INPUT_BYTES (16 * KIB)

struct gzip {
    struct byte_stream stream;
    struct inflate_state state;
    char *input;
    bool started, ended;
    const char *damage; // reported once the bytes before it are delivered
};

// Returns whether any input was added.
static bool refill(struct gzip *gzip)
{
    struct inflate_state *state = &gzip->state;
    if (state->avail_in)
        memmove(gzip->input, state->next_in, state->avail_in);
    size_t room = (gzip->started ? INPUT_BYTES : FIRST_INPUT_BYTES) - state->avail_in;
    size_t count = gzip->stream.below->read(gzip->stream.below, gzip->input + state->avail_in, room);
    gzip->started = true;
    state->next_in = (uint8_t *)gzip->input;
    state->avail_in += (uint32_t)count;
    return count > 0;
}

static bool take(struct gzip *gzip, uint8_t *byte)
{
    if (!gzip->state.avail_in && !refill(gzip))
        return false;
    gzip->state.avail_in--;
    *byte = *gzip->state.next_in++;
    return true;
}

static bool skip(struct gzip *gzip, size_t count)
{
    for (uint8_t byte; count; count--)
        if (!take(gzip, &byte))
            return false;
    return true;
}

static bool skip_text(struct gzip *gzip)
{
    for (uint8_t byte; take(gzip, &byte);)
        if (!byte)
            return true;
    return false;
}

static void end_cut(struct gzip *gzip)
{
    set_fault(&gzip->stream, FAULT_CUT, "the gzip stream ends early");
    gzip->ended = true;
}

// ISA-L 2.30 forgets a header's flags when the header straddles two inputs, so headers (RFC 1952) are skipped here.
static bool skip_header(struct gzip *gzip)
{
    enum { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, DEFLATE = 8 };
    uint8_t method, flags, low, high;
    if (!take(gzip, &method) || !take(gzip, &flags) || !skip(gzip, 6))
        return false;
    if (method != DEFLATE)
        gzip->damage = "the gzip header names an unknown method";
    if ((flags & HAS_EXTRA) && !(take(gzip, &low) && take(gzip, &high) && skip(gzip, (size_t)high << 8 | low)))
        return false;
    return (!(flags & HAS_NAME) || skip_text(gzip)) && (!(flags & HAS_COMMENT) || skip_text(gzip)) &&
           (!(flags & HAS_CRC) || skip(gzip, 2));
}

// Tapes and block devices pad a file with zeros. Anything else may be a member whose start is damaged.
static void end_members(struct gzip *gzip, uint8_t byte)
{
    while (!byte && take(gzip, &byte))
        continue;
    if (byte)
        set_fault(&gzip->stream, FAULT_DAMAGED,
                  "what follows a gzip member is not gzip, so the rest of the file is lost");
    gzip->ended = true;
}

static void start_member(struct gzip *gzip)
{
    uint8_t first = 0, second = 0x8b;
    if (!take(gzip, &first) || first != 0x1f || (take(gzip, &second) && second != 0x8b))
        end_members(gzip, first);
    else if (!skip_header(gzip))
        end_cut(gzip);
    isal_inflate_reset(&gzip->state);
    gzip->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
}

// At an error ISA-L may still hold text that did not fit the output. How much must not depend on the size of our reads.
static void deliver_rest(struct gzip *gzip)
{
    struct inflate_state *state = &gzip->state;
    size_t count = min_size((size_t)max_i64(0, state->tmp_out_valid - state->tmp_out_processed), state->avail_out);
    memcpy(state->next_out, state->tmp_out_buffer + state->tmp_out_processed, count);
    state->tmp_out_processed += (int32_t)count;
    state->next_out += count;
    state->avail_out -= (uint32_t)count;
    if (state->avail_out) {
        set_fault(&gzip->stream, FAULT_DAMAGED, gzip->damage);
        gzip->ended = true;
    }
}

static void inflate_some(struct gzip *gzip)
{
    struct inflate_state *state = &gzip->state;
    bool has_input = state->avail_in || refill(gzip);
    uint32_t room = state->avail_out;
    int code = isal_inflate(state);
    if (code != ISAL_DECOMP_OK)
        gzip->damage = code == ISAL_INCORRECT_CHECKSUM ? "the gzip checksum is wrong, so earlier text may be too"
                                                       : "the gzip data is corrupt";
    else if (!has_input && state->avail_out == room && state->block_state != ISAL_BLOCK_FINISH)
        end_cut(gzip);
}

static size_t read_gzip(struct byte_stream *stream, char *out, size_t size)
{
    struct gzip *gzip = (struct gzip *)stream;
    struct inflate_state *state = &gzip->state;
    size_t done = 0;
    while (done < size && !gzip->ended) {
        state->next_out = (uint8_t *)out + done;
        state->avail_out = (uint32_t)min_size(size - done, GIB);
        if (gzip->damage)
            deliver_rest(gzip);
        else if (!gzip->started || state->block_state == ISAL_BLOCK_FINISH)
            start_member(gzip);
        else
            inflate_some(gzip);
        done = (size_t)((char *)state->next_out - out);
    }
    return done;
}

int gzip_push(struct heap *heap, struct byte_stream **top)
{
    struct gzip *gzip = byte_stream_push(heap, top, sizeof *gzip, read_gzip);
    if (!gzip)
        return ENOMEM;
    isal_inflate_init(&gzip->state);
    gzip->input = heap_resize(heap, NULL, INPUT_BYTES, 1);
    return gzip->input ? 0 : ENOMEM;
}

// ---- zstd, by libzstd. Frames follow one another, and only zeros may follow the last

struct zstd {
    struct byte_stream stream;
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
    struct byte_stream *below = zstd->stream.below;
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
        set_fault(&zstd->stream, FAULT_DAMAGED,
                  "what follows a zstd frame is not zstd, so the rest of the file is lost");
    return false;
}

static size_t read_zstd(struct byte_stream *stream, char *out, size_t size)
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
                set_fault(stream, FAULT_CUT, "the zstd stream ends early");
        }
        if (ZSTD_isError(result)) {
            zstd->ended = true;
            bool starved = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
            if (starved && stream->watch)
                stream->watch->failure = ENOMEM;
            set_fault(stream, FAULT_DAMAGED, starved ? "out of memory for zstd" : "the zstd data is corrupt");
        }
    }
    return output.pos;
}

static void deinit_zstd(struct byte_stream *stream) { ZSTD_freeDCtx(((struct zstd *)stream)->context); }

int zstd_push(struct heap *heap, struct byte_stream **top)
{
    struct zstd *zstd = byte_stream_push(heap, top, sizeof *zstd, read_zstd);
    if (!zstd)
        return ENOMEM;
    zstd->stream.deinit = deinit_zstd;
    zstd->context = ZSTD_createDCtx();
    zstd->input_room = heap_resize(heap, NULL, INPUT_BYTES, 1);
    if (!zstd->context || !zstd->input_room)
        return ENOMEM;
    // Accept what `zstd --long=31` writes.
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return 0;
}

// ---- UTF-16, by iconv. PowerShell's redirection writes it

enum { UNITS_AT_ONCE = 4096 };

struct utf16 {
    struct byte_stream stream;
    iconv_t converter;
    bool ended;
    char raw[2 * UNITS_AT_ONCE];
    size_t raw_size; // between reads: of a character that the last read cut
    char converted[3 * UNITS_AT_ONCE];
    struct bytes unread;
};

static void convert_some(struct utf16 *utf16)
{
    struct byte_stream *below = utf16->stream.below;
    utf16->raw_size += below->read(below, utf16->raw + utf16->raw_size, sizeof utf16->raw - utf16->raw_size);
    utf16->ended = utf16->raw_size < sizeof utf16->raw;
    char *in = utf16->raw, *out = utf16->converted;
    size_t room = sizeof utf16->converted;
    while (iconv(utf16->converter, &in, &utf16->raw_size, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        size_t size = utf8_encode(UTF8_REPLACEMENT, out);
        out += size;
        room -= size;
        in += 2;
        utf16->raw_size -= 2;
    }
    memmove(utf16->raw, in, utf16->raw_size);
    utf16->unread = bytes_between(utf16->converted, out);
    if (utf16->ended && utf16->raw_size)
        set_fault(&utf16->stream, FAULT_CUT, "the UTF-16 text ends inside a character");
}

static size_t read_utf16(struct byte_stream *stream, char *out, size_t size)
{
    struct utf16 *utf16 = (struct utf16 *)stream;
    size_t done = 0;
    while (done < size && (utf16->unread.size || !utf16->ended)) {
        if (!utf16->unread.size)
            convert_some(utf16);
        size_t count = min_size(size - done, utf16->unread.size);
        memcpy(out + done, utf16->unread.data, count);
        utf16->unread = bytes_after(utf16->unread, count);
        done += count;
    }
    return done;
}

static void deinit_utf16(struct byte_stream *stream) { iconv_close(((struct utf16 *)stream)->converter); }

int utf16_push(struct heap *heap, struct byte_stream **top, bool big_endian)
{
    struct utf16 *utf16 = byte_stream_push(heap, top, sizeof *utf16, read_utf16);
    if (!utf16)
        return ENOMEM;
    utf16->converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)utf16->converter == -1)
        return errno;
    utf16->stream.deinit = deinit_utf16;
    return 0;
}

// ---- Writing gzip, by ISA-L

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
        size_t input_bytes = min_size(piece.size, opening ? OPENING_BYTES : STEP_BYTES);
        stream->flush = opening ? SYNC_FLUSH : NO_FLUSH;
        stream->next_in = (uint8_t *)piece.data;
        stream->avail_in = (uint32_t)input_bytes;
        stream->end_of_stream = last && input_bytes == piece.size;
        stream->next_out = (uint8_t *)out->items + out->count;
        stream->avail_out = STEP_BYTES;
        if (isal_deflate(stream) != COMP_OK) {
            heap_fail(out->heap);
            return;
        }
        piece = bytes_after(piece, input_bytes - stream->avail_in);
        out->count += STEP_BYTES - stream->avail_out;
    }
}
