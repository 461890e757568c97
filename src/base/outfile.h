// Output: a buffered sink on a file descriptor, and on top of that a file that appears whole or not at all.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/interrupt.h"

// ---- Sinks
//
// Add to `text`, call sink_drain now and then, and sink_flush at the end. Failure is sticky: after a failed write the
// rest is dropped, and sink_flush gives the reason.

struct sink {
    struct heap heap;
    struct buffer text;
    const char *name; // for messages; borrowed
    int fd;           // borrowed
    int failure;      // an errno value
};

void sink_init(struct sink *sink, int fd, const char *name);
// Drops what was not flushed.
void sink_deinit(struct sink *sink);
// Adds and drains, without copying what is large.
void sink_write(struct sink *sink, struct bytes data);
// Writes the text out if enough has gathered. Returns false once the sink has failed, so that the caller may stop.
bool sink_drain(struct sink *sink);
MUST_USE struct error *sink_flush(struct sink *sink);

// Writes all of `data`, through interruptions and short writes. Returns 0 or an errno value.
int write_fully(int fd, struct bytes data);

// ---- Output files
//
// Write to `sink`, then commit; without that nothing is left. "-" is standard output. That, a device and a pipe are
// written to directly. A symbolic link is written through.

struct outfile {
    struct sink sink;
    const char *path;           // where it will be; null if it is written directly
    struct temporary temporary; // its name meanwhile, if it has one
    bool is_open;
    bool durable; // the caller's to set: commit waits until the bytes are on the disk
};

// `path` is borrowed. The outfile must not move afterwards; start it zeroed.
MUST_USE struct error *outfile_open(struct outfile *file, const char *path);
void outfile_deinit(struct outfile *file);
MUST_USE struct error *outfile_commit(struct outfile *file);

// All three steps.
MUST_USE struct error *outfile_write(const char *path, struct bytes content);
// Makes the folder, and those above it that are missing.
MUST_USE struct error *outfile_make_folders(const char *path);
// Likewise, but only the folder itself.
MUST_USE struct error *outfile_make_folder(const char *path);
