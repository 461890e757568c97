// Decoders of gzip, zstd and UTF-16, as streams that source.c stacks on a file; and an encoder of gzip.
#pragma once

#include "base/buffer.h"
#include "io/file.h"

enum fault_kind {
    FAULT_NONE,
    FAULT_CUT,
    FAULT_DAMAGED,
    FAULT_SYSTEM, // the file system failed, and the reason is the text of its errno
};

// Why the bytes ended early.
struct fault {
    enum fault_kind kind;
    const char *reason; // static text
};

// One layer of decoding; an implementation begins with this struct.
struct byte_stream {
    // Fills `out`, and gives less than `size` only at the end or after setting the fault.
    size_t (*read)(struct byte_stream *stream, char *out, size_t size);
    void (*deinit)(struct byte_stream *stream); // may be null
    struct byte_stream *below;
    // All layers of a file share these. Only the first fault is kept, and the watch may be null.
    struct fault *fault;
    struct file_watch *watch;
};

// Puts a zeroed stream of `size` bytes on `*top`. Null when the heap fails.
void *byte_stream_push(struct heap *heap, struct byte_stream **top, size_t size,
                       size_t (*read)(struct byte_stream *, char *, size_t));

// Each puts a decoder on `*top`, and returns 0 or an errno value.
int gzip_push(struct heap *heap, struct byte_stream **top);
int zstd_push(struct heap *heap, struct byte_stream **top);
// To UTF-8, from text whose byte order mark has been read. A surrogate without its partner becomes U+FFFD.
int utf16_push(struct heap *heap, struct byte_stream **top, bool big_endian);

// ---- Writing gzip, a piece at a time

struct deflater;

// It lives on the heap. Null when that fails.
struct deflater *deflater_create(struct heap *heap);
// Appends as much of the compressed form as is ready; with the `last` piece, all the rest. A failure fails `out`'s
// heap.
void deflater_add(struct deflater *deflater, struct bytes piece, bool last, struct buffer *out);
