// On-CPU samples of native code, taken by the kernel. The process is never stopped.
#pragma once

#include "record/native/brevity.h"
#include "record/native/rings.h"
#include "record/native/space.h"

// The events on one process. Its later threads and children inherit them.
struct attachment {
    struct ids events;      // descriptors
    struct ids fast_events; // those that are switched on for brief threads
};

enum verdict { VERDICT_NONE, VERDICT_WANTED, VERDICT_UNWANTED };

// Start one zeroed, and set the first group.
struct profiler {
    const struct sampling *sampling;
    struct objects *objects;
    struct sample_counts *counts;
    void *context;
    enum verdict (*judge)(void *context,
                          int pid); // VERDICT_NONE for a process that the caller does not know, or no longer
    void (*emit)(void *context, const struct live_stack *stack);

    bool lacks_kernel_time;   // we may not sample during system calls
    int64_t unfollowed_count; // samples of children that were not asked for
    int64_t shallow_count;    // of one or two frames

    struct brevity brevity;

    struct heap heap;
    struct rings rings;
    struct buffer records, held; // the last few milliseconds wait, as another CPU may yet report what came before them
    VEC(struct profiled) processes;
    struct trail trail;
    struct live_frames frames;
};

void profiler_deinit(struct profiler *profiler);
// With `at_exec` it begins when the process next runs a program.
MUST_USE struct error *profiler_attach(struct profiler *profiler, int pid, bool at_exec, struct attachment *attachment);
void profiler_detach(struct profiler *profiler, struct attachment *attachment);
// Decides whether the fast events are needed. If it returns true, call profiler_switch for every attachment.
bool profiler_adapt(struct profiler *profiler, int64_t now_ns);
void profiler_switch(const struct profiler *profiler, const struct attachment *attachment);
// Emits what has been sampled up to that time.
void profiler_collect(struct profiler *profiler, int64_t until_ns);
