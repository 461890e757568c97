// What a worker's recording shows only beside the others of its run: that it is the stub of a profiler's last cycle, or
// that it comes from another launch of the program.
#pragma once

#include "analyze/steps/step_windows.h"
#include "base/strpool.h"
#include "io/wire.h"

// Of a whole trace, however it is cut.
struct recording_outline {
    int64_t pid;          // of the process that ran its ops; 0 if that is not known, and then nothing else is
    struct interval time; // on the shared clock
    struct step_outline steps;
};

struct recording_outline recording_outline_of(struct worker_context *ctx);
void recording_outline_encode(const struct recording_outline *outline, struct buffer *out);
void recording_outline_decode(struct recording_outline *outline, struct pb_reader *reader);
// Whether recording_log_add could find it to be a stub.
static inline bool recording_may_be_stub(const struct recording_outline *outline) { return outline->steps.count == 1; }

// The recordings of one run so far. Start with recording_log_init; it lives on the heap.
struct recording_log {
    struct heap *heap;
    struct strpool processes, places;     // a place is what a second launch takes again: a rank, or else a host
    VEC(struct recording_outline) latest; // by process
    VEC(struct recording_outline) spans;  // by place: all its recordings together
};

// Each is null, or the detail of a notice.
struct recording_verdict {
    const char *stub, *other_launch;
};

void recording_log_init(struct recording_log *log, struct heap *heap);
// Takes the workers in order, in which one process's recordings follow each other in time.
struct recording_verdict recording_log_add(struct recording_log *log, const struct identity *identity, int64_t rank,
                                           const struct recording_outline *outline);
