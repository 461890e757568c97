// The native stack of one thread as it is now, whether or not it runs.
#pragma once

#include "record/native/space.h"

// Start one as `{.space = {objects, pid}}`.
struct stills {
    struct space space;
    int64_t loaded_ns;         // when the space was; set it to 0 after an exec
    struct map frame_pointers; // of sleeping threads that had to be stopped for it once, by where they sleep
    VEC(char) stack;
    struct trail trail;
    struct live_frames frames; // the result
};

void stills_deinit(struct stills *stills);
// A sleeping thread is mostly read as it lies. Any other is stopped for some microseconds. Returns 0 or an errno value.
int stills_take(struct stills *stills, int tid);
// For a thread that the calling thread traces, and that is stopped.
int stills_take_stopped(struct stills *stills, int tid);
