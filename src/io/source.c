#include "io/source.h"

#include "base/arith.h"
#include "io/decoders.h"
#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

size_t source_read_at(const struct source *source, uint64_t offset, char *out, size_t size, struct fault *fault)
{
    // A file that is still being written is read as it was when we opened it.
    size = offset < source->file_bytes ? min_size(size, source->file_bytes - offset) : 0;
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(source->fd, out + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            source_note_failure(source, errno);
        if (count <= 0) {
            *fault = count ? (struct fault){FAULT_DAMAGED, strerror(errno)}
                           : (struct fault){FAULT_CUT, "the file shrank while it was read"};
            break;
        }
        done += (size_t)count;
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

static size_t read_file(struct stream *stream, char *out, size_t size)
{
    struct source *source = stream->source;
    if (source->fault.kind)
        return 0;
    size_t count = source_read_at(source, source->file_offset, out, size, &source->fault);
    source->file_offset += count;
    return count;
}

void *source_push(struct source *source, size_t size, size_t (*read)(struct stream *, char *, size_t))
{
    struct stream *stream = heap_alloc(&source->heap, 1, size);
    if (stream) {
        *stream = (struct stream){.read = read, .below = source->top, .source = source};
        source->top = stream;
    }
    return stream;
}

// The first bytes of a stream, read to see what it is and then given again.
struct peeked {
    struct stream stream;
    char head[4];
    struct bytes unread;
};

static size_t read_peeked(struct stream *stream, char *out, size_t size)
{
    struct peeked *peeked = (struct peeked *)stream;
    size_t count = min_size(size, peeked->unread.size);
    memcpy(out, peeked->unread.data, count);
    peeked->unread = bytes_after(peeked->unread, count);
    return count < size ? count + stream->below->read(stream->below, out + count, size - count) : count;
}

static struct bytes *peek(struct source *source)
{
    struct peeked *peeked = source_push(source, sizeof *peeked, read_peeked);
    if (!peeked)
        return NULL;
    struct stream *below = peeked->stream.below;
    peeked->unread = (struct bytes){peeked->head, below->read(below, peeked->head, sizeof peeked->head)};
    return &peeked->unread;
}

static bool is_zstd(struct bytes head)
{
    // pzstd starts with a skippable frame, whose magic has 16 forms.
    return bytes_is(head, "\x28\xb5\x2f\xfd") ||
           (head.size == 4 && (head.data[0] & 0xf0) == 0x50 && bytes_ends(head, "\x2a\x4d\x18"));
}

static bool undo_compression(struct source *source)
{
    const struct bytes *head = peek(source);
    if (!head)
        return false;
    if (bytes_starts(*head, "\x1f\x8b")) {
        source->compression = "gzip";
        return gzip_push(source);
    }
    if (is_zstd(*head)) {
        source->compression = "zstd";
        return zstd_push(source);
    }
    source->seekable = true;
    return true;
}

static bool undo_encoding(struct source *source)
{
    struct bytes *head = peek(source);
    if (!head)
        return false;
    bool big_endian = bytes_starts(*head, "\xfe\xff");
    if (big_endian || bytes_starts(*head, "\xff\xfe")) {
        *head = bytes_after(*head, 2);
        source->seekable = false;
        return utf16_push(source, big_endian);
    }
    if (bytes_starts(*head, "\xef\xbb\xbf")) {
        *head = bytes_after(*head, 3);
        source->offset = 3;
    }
    return true;
}

struct error *source_open(struct source *source, struct file_ref file, enum source_mode mode)
{
    *source = (struct source){.top = &source->file, .file = {.read = read_file, .source = source}, .watch = file.watch};
    source->fd = file.spool_fd ? file.spool_fd : path_open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    source->owns_fd = !file.spool_fd && source->fd >= 0;
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0) {
        if (errno != ENOENT && errno != ELOOP)
            source_note_failure(source, errno);
        return error_system(errno, "cannot open it");
    }
    source->file_bytes = (uint64_t)status.st_size;
    if (undo_compression(source) && (mode != SOURCE_TEXT || undo_encoding(source)))
        return NULL;
    source_note_failure(source, ENOMEM);
    return error_no_memory();
}

void source_deinit(struct source *source)
{
    for (struct stream *stream = source->top; stream; stream = stream->below)
        if (stream->deinit)
            stream->deinit(stream);
    if (source->owns_fd)
        close(source->fd);
    heap_deinit(&source->heap);
    source->top = NULL;
    source->owns_fd = false;
}

void source_note_failure(const struct source *source, int code)
{
    if (source->watch)
        source->watch->failure = code;
}

// Some formats give their events only at the end, and samples of one deep stack compress a thousandfold. But no real
// profile does both, and none spends as little as a hundredth of a byte on an event.
static bool expands_without_end(struct source *source)
{
    enum { STRETCH_BYTES = 128 * MIB, MOST_EXPANSION = 200, MOST_EVENTS_IN_A_BYTE = 100 };
    struct source_mark from = source->judged;
    if (!source->watch || !source->compression || source->offset - from.offset < STRETCH_BYTES)
        return false;
    struct source_mark to = {source->offset, source->file_offset, source->watch->event_count};
    uint64_t packed_bytes = to.file_offset - from.file_offset, event_count = to.event_count - from.event_count;
    if ((to.offset - from.offset) / MOST_EXPANSION > packed_bytes &&
        (!event_count || event_count / MOST_EVENTS_IN_A_BYTE > packed_bytes))
        return true;
    source->judged = to;
    return false;
}

size_t source_read(struct source *source, char *out, size_t size)
{
    if (expands_without_end(source)) {
        source_set_fault(source, FAULT_DAMAGED,
                         "it expands without end, past the limit of 128 MiB that hold nothing new");
        return 0;
    }
    size_t count = source->top->read(source->top, out, size);
    source->offset += count;
    return count;
}
