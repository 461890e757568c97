// gzip, by ISA-L. Members follow one another, and only zeros may follow the last.
#include "base/arith.h"
#include "io/decoders.h"

#include <isa-l/igzip_lib.h>

#define INPUT_BYTES (128 * KIB)
// Sniffing needs little, so the first read is short.
#define FIRST_INPUT_BYTES (16 * KIB)

struct gzip {
    struct stream stream;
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
    source_set_fault(gzip->stream.source, FAULT_CUT, "the gzip stream ends early");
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
        source_set_fault(gzip->stream.source, FAULT_DAMAGED,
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
        source_set_fault(gzip->stream.source, FAULT_DAMAGED, gzip->damage);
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

static size_t read_gzip(struct stream *stream, char *out, size_t size)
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

bool gzip_push(struct source *source)
{
    struct gzip *gzip = source_push(source, sizeof *gzip, read_gzip);
    if (!gzip)
        return false;
    isal_inflate_init(&gzip->state);
    gzip->input = heap_resize(&source->heap, NULL, INPUT_BYTES, 1);
    return gzip->input != NULL;
}
