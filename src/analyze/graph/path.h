// The critical path of each step within one worker's trace: the chain of host and device work that its length depends
// on, in which a wait for another worker is communication. Its segments fill the step's window exactly.
#pragma once

#include "analyze/steps/step_windows.h"

#define SEGMENT_KINDS(X) \
    X(host, "Time on the path in ops and calls on the host.") \
    X(compute, "Time on the path in compute kernels.") \
    X(communication, "Time on the path in communication kernels, or in collective ops on the host.") \
    X(copy, "Time on the path in copies and fills on a device.") \
    X(launch_delay, "Time on the path between the end of a launch and the start of what it launched.") \
    X(gap, "Time on the path in which nothing ran: code that is not traced, or a pause between device events.")

enum segment_kind {
#define X(word, help) SEGMENT_##word,
    SEGMENT_KINDS(X)
#undef X
        SEGMENT_KIND_COUNT
};

extern const char *const segment_words[SEGMENT_KIND_COUNT];

struct segment {
    struct interval interval;
    struct span_ref span; // what ran or, for a launch delay, was about to. A gap has only the track
    enum segment_kind kind;
};

struct step_path {
    const struct step *step;
    const struct segment *segments; // in order of time
    size_t count;
};

// Visits the steps in order. A path holds only during its call.
void critical_path_walk(struct worker_context *ctx, void (*visit)(void *context, const struct step_path *path),
                        void *context);

// Whether waits between streams have to be guessed from their timing, as the trace does not state them.
bool critical_path_is_approximate(const struct worker *worker);
