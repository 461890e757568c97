// A source is a stack of streams: the file, then a decompressor and a converter of text if its first bytes ask for
// them.
#include "io/source.h"

#include "base/arith.h"

#include <errno.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_BIG_MARK "\xfe\xff"
#define UTF16_LITTLE_MARK "\xff\xfe"

// ---- The file

static void note_failure(const struct source *source, int code)
{
    if (source->bottom.watch)
        source->bottom.watch->failure = code;
}

size_t source_read_at(const struct source *source, uint64_t offset, char *out, size_t size, struct fault *fault)
{
    // A file that is still being written is read as it was when we opened it.
    size = offset < source->file_bytes ? min_size(size, source->file_bytes - offset) : 0;
    size_t done = 0;
    while (done < size) {
        size_t count = 0;
        int failure = file_read_at(&source->handle, offset + done, out + done, size - done, &count);
        if (failure)
            note_failure(source, failure);
        if (failure || !count) {
            *fault = failure ? (struct fault){FAULT_SYSTEM, error_code_text(failure)}
                             : (struct fault){FAULT_CUT, "the file shrank while it was read"};
            break;
        }
        done += count;
    }
    if (source->progress_bytes)
        atomic_fetch_add(source->progress_bytes, done);
    return done;
}

void source_set_fault(struct source *source, enum fault_kind kind, const char *reason)
{
    if (!source->fault.kind)
        source->fault = (struct fault){kind, reason};
}

static size_t read_file(struct byte_stream *stream, char *out, size_t size)
{
    struct source *source = (struct source *)stream;
    if (source->fault.kind)
        return 0;
    size_t count = source_read_at(source, source->file_offset, out, size, &source->fault);
    source->file_offset += count;
    return count;
}

// ---- Opening

// The first bytes of a stream, read to see what it is and then given again.
struct peeked {
    struct byte_stream stream;
    char head[4];
    struct bytes unread;
};

static size_t read_peeked(struct byte_stream *stream, char *out, size_t size)
{
    struct peeked *peeked = (struct peeked *)stream;
    size_t count = min_size(size, peeked->unread.size);
    memcpy(out, peeked->unread.data, count);
    peeked->unread = bytes_after(peeked->unread, count);
    return count < size ? count + stream->below->read(stream->below, out + count, size - count) : count;
}

static bool swap_peeked(struct byte_stream *stream, struct text_block *block)
{
    return !((struct peeked *)stream)->unread.size && stream->below->swap && stream->below->swap(stream->below, block);
}

static struct bytes *peek(struct source *source)
{
    struct peeked *peeked = byte_stream_push(&source->heap, &source->top, sizeof *peeked, read_peeked);
    if (!peeked)
        return NULL;
    struct byte_stream *below = peeked->stream.below;
    peeked->stream.swap = swap_peeked;
    peeked->unread = (struct bytes){peeked->head, below->read(below, peeked->head, sizeof peeked->head)};
    return &peeked->unread;
}

static bool is_zstd(struct bytes head)
{
    // pzstd starts with a skippable frame, whose magic has 16 forms.
    return bytes_is(head, "\x28\xb5\x2f\xfd") ||
           (head.size == 4 && (head.data[0] & 0xf0) == 0x50 && bytes_ends(head, "\x2a\x4d\x18"));
}

// These two return 0 or an errno value.
static int undo_compression(struct source *source)
{
    const struct bytes *head = peek(source);
    if (!head)
        return ENOMEM;
    if (bytes_starts(*head, "\x1f\x8b")) {
        source->compression = "gzip";
        source->gzip = gzip_push(&source->heap, &source->top);
        return source->gzip ? 0 : ENOMEM;
    }
    if (is_zstd(*head)) {
        source->compression = "zstd";
        return zstd_push(&source->heap, &source->top);
    }
    source->seekable = !source->handle.is_sequential;
    return 0;
}

static int undo_encoding(struct source *source)
{
    struct bytes *head = peek(source);
    if (!head)
        return ENOMEM;
    bool big_endian = bytes_starts(*head, UTF16_BIG_MARK);
    if (big_endian || bytes_starts(*head, UTF16_LITTLE_MARK)) {
        *head = bytes_after(*head, 2);
        source->seekable = false;
        return utf16_push(&source->heap, &source->top, big_endian);
    }
    if (bytes_starts(*head, UTF8_MARK)) {
        *head = bytes_after(*head, 3);
        source->offset = 3;
    }
    return 0;
}

bool has_byte_order_mark(struct bytes head)
{
    return bytes_starts(head, UTF8_MARK) || bytes_starts(head, UTF16_BIG_MARK) || bytes_starts(head, UTF16_LITTLE_MARK);
}

static void init(struct source *source, struct file_watch *watch)
{
    *source =
        (struct source){.bottom = {.read = read_file, .fault = &source->fault, .watch = watch}, .top = &source->bottom};
}

void *source_init_with(struct source *source, size_t size, size_t (*read)(struct byte_stream *, char *, size_t))
{
    init(source, NULL);
    return byte_stream_push(&source->heap, &source->top, size, read);
}

struct error *source_open(struct source *source, struct file_ref file, enum source_mode mode)
{
    init(source, file.watch);
    int failure = file_open(file, &source->handle);
    if (failure) {
        if (failure != ENOENT && failure != ELOOP)
            note_failure(source, failure);
        return error_system(failure, "cannot open it");
    }
    source->file_bytes = source->handle.size_bytes;
    failure = undo_compression(source);
    if (!failure && mode == SOURCE_TEXT)
        failure = undo_encoding(source);
    if (!failure)
        return NULL;
    note_failure(source, failure);
    return failure == ENOMEM ? error_no_memory() : error_system(failure, "cannot convert it from UTF-16");
}

void source_deinit(struct source *source)
{
    for (struct byte_stream *stream = source->top; stream; stream = stream->below)
        if (stream->deinit)
            stream->deinit(stream);
    file_close(&source->handle);
    heap_deinit(&source->heap);
    source->top = NULL;
}

// ---- Reading in order

#define CHECKED_BYTES (128 * MIB)

// Whether the file is a decompression bomb: a long stretch expands enormously, and gives no events or absurdly many.
// Some formats give their events only at the end, and samples of one deep stack compress a thousandfold. But no real
// profile does both, and none spends as little as a hundredth of a byte on an event.
static bool expands_without_end(struct source *source)
{
    enum { MOST_EXPANSION = 200, MOST_EVENTS_IN_A_BYTE = 100 };
    struct source_mark from = source->checked;
    struct source_mark to = {source->offset, source->file_offset, source->bottom.watch->event_count};
    uint64_t packed_bytes = to.file_offset - from.file_offset, event_count = to.event_count - from.event_count;
    if ((to.offset - from.offset) / MOST_EXPANSION > packed_bytes &&
        (!event_count || event_count / MOST_EVENTS_IN_A_BYTE > packed_bytes))
        return true;
    source->checked = to;
    return false;
}

// It is judged at the same offsets, whatever the size of the reads.
static size_t bytes_until_check(const struct source *source)
{
    return source->bottom.watch && source->compression ? CHECKED_BYTES - (source->offset - source->checked.offset)
                                                       : SIZE_MAX;
}

bool source_swap(struct source *source, struct text_block *block)
{
    if (!source->top->swap || bytes_until_check(source) < MOST_SEGMENT_BYTES || !source->top->swap(source->top, block))
        return false;
    source->offset += block->size;
    return true;
}

size_t source_read(struct source *source, char *out, size_t size)
{
    size_t done = 0;
    for (size_t wanted = 0, count = 0; done < size && count == wanted; done += count) {
        if (!bytes_until_check(source) && expands_without_end(source)) {
            source_set_fault(source, FAULT_DAMAGED,
                             "it expands without end, past the limit of 128 MiB of repeated data");
            break;
        }
        wanted = min_size(size - done, bytes_until_check(source));
        count = source->top->read(source->top, out + done, wanted);
        source->offset += count;
    }
    return done;
}

// ---- Inflating on many threads

static void seek(void *context, uint64_t offset)
{
    struct source *source = context;
    if (source->progress_bytes)
        atomic_fetch_add(source->progress_bytes, offset - source->file_offset); // wraps for a step back
    source->file_offset = offset;
}

void source_share(struct source *source, struct gzip_share *share, struct thread_pool *pool, size_t piece_bytes)
{
    if (!share || !source->gzip || source->parallel || source->handle.is_sequential)
        return;
    struct byte_stream **link = &source->top;
    while (*link != (struct byte_stream *)source->gzip)
        link = &(*link)->below;
    source->parallel =
        parallel_gzip_push(&source->heap, link,
                           (struct parallel_gzip_setup){source->gzip, &source->handle, share, thread_pool_size(pool),
                                                        piece_bytes, seek, source});
}

void source_read_helped(struct source *source, struct thread_pool *pool, void (*read)(void *argument), void *argument)
{
    if (source->parallel)
        parallel_gzip_run(source->parallel, pool, read, argument);
    else
        read(argument);
}

// ---- Small files

enum { PIECE_BYTES = 16 * KIB, MOST_MIB = 256 };

static struct error *read_regular(struct file_ref file, struct buffer *out)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_TEXT);
    if (err)
        return err;
    for (size_t size = PIECE_BYTES; size == PIECE_BYTES; out->count += size) {
        if (source.offset > MOST_MIB * MIB)
            return error_new("it has more than %d MiB", MOST_MIB);
        if (!vec_reserve(out->heap, out, PIECE_BYTES))
            return error_no_memory();
        size = source_read(&source, out->items + out->count, PIECE_BYTES);
    }
    return source.fault.kind ? error_new("%s", source.fault.reason) : NULL;
}

struct error *small_file_read(struct file_ref file, struct buffer *out)
{
    CLEANUP(spool_deinit) struct spool spool = {0};
    if (file_local_path(file) && (strcmp(file.path, "-") == 0 || file_type_of(file) == FILE_TYPE_PIPE)) {
        struct error *err = spool_init(&spool, file.path, NULL);
        if (err)
            return err;
        file.system = &spool.system;
    }
    return read_regular(file, out);
}
