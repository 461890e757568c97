// Buffered output to a file descriptor. Add to `text`, call sink_drain now and then, and sink_flush at the end.
// Failure is sticky: after a failed write the rest is dropped, and sink_flush gives the reason.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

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
