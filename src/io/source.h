// The bytes of a file, with gzip or zstd undone. Compression is recognised by content, never by name.
// One thread reads a source at a time, except through source_read_at.
#pragma once

#include "base/error.h"
#include "base/heap.h"

#include <stdint.h>

// What passes between a source and whoever answers for its reader.
struct file_watch {
    // The errno, if the system fails to open or read a file that is there. What the reader then says is not the file's
    // own fault.
    atomic_int failure;
    // How many events the bytes have given. By that a source tells when it only expands, and stops.
    _Atomic uint64_t event_count;
};

// One thread at a time may call.
static inline void file_watch_count(struct file_watch *watch, uint64_t event_count)
{
    event_count += atomic_load_explicit(&watch->event_count, memory_order_relaxed);
    atomic_store_explicit(&watch->event_count, event_count, memory_order_relaxed);
}

// Where a file's bytes are. `path` is what messages call it.
struct file_ref {
    const char *path;
    int spool_fd;             // an open copy to read in place of the path (see spool.h), or 0
    struct file_watch *watch; // may be null
};

enum source_mode {
    SOURCE_BINARY,
    SOURCE_TEXT, // drops a byte order mark, and converts UTF-16 that has one to UTF-8
};

enum fault_kind { FAULT_NONE, FAULT_CUT, FAULT_DAMAGED };

// Why the bytes ended early.
struct fault {
    enum fault_kind kind;
    const char *reason; // static text
};

// One stage of decoding. `read` fills `out`, and gives less than `size` only at the end or after setting the fault.
struct stream {
    size_t (*read)(struct stream *stream, char *out, size_t size);
    void (*deinit)(struct stream *stream); // may be null
    struct stream *below;
    struct source *source;
};

struct source {
    struct heap heap;
    struct stream *top, file;
    int fd;
    struct file_watch *watch;
    bool owns_fd;
    bool seekable;           // nothing to decode, so source_read_at works
    const char *compression; // "gzip", "zstd" or null
    uint64_t file_bytes, file_offset;
    uint64_t offset; // of the next byte that source_read gives; counts decompressed bytes
    struct source_mark {
        uint64_t offset, file_offset, event_count;
    } judged; // how far the bytes are known to hold something
    struct fault fault;
    _Atomic uint64_t *progress_bytes; // if set, the file's bytes are added as they are read
};

// The source must not move afterwards. The error does not name the file.
MUST_USE struct error *source_open(struct source *source, struct file_ref file, enum source_mode mode);
void source_deinit(struct source *source);

// Gives less than `size` only at the end, or at a fault. Every byte before a fault is delivered.
size_t source_read(struct source *source, char *out, size_t size);
// For a seekable source; any thread may call. A short count is the end, or sets `*fault`.
size_t source_read_at(const struct source *source, uint64_t offset, char *out, size_t size, struct fault *fault);

// For the stages: puts a zeroed one of `size` bytes, which begins with a struct stream, on top. Null without memory.
void *source_push(struct source *source, size_t size, size_t (*read)(struct stream *, char *, size_t));
// Tells the watch, if there is one.
void source_note_failure(const struct source *source, int code);
// Keeps the first fault.
void source_set_fault(struct source *source, enum fault_kind kind, const char *reason);
