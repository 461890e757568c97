// One run's tables, as its workers' digests arrive in order. Private to this folder.
#pragma once

#include "pipeline/scheduler.h"

struct run_reducer {
    struct heap heap;
    const struct pipeline *pipeline;
    const struct plan *plan;
    const struct run *run;
    struct budget *budget;
    struct table *rows, *merged; // by entry of the plan
    struct run_context ctx;
    struct run_cache cache;
    struct map ranks; // of the workers that gave data
    struct recording_log recordings;
    uint64_t file_bytes;
    const char *weight_unit;   // of the first worker with stack samples
    const char *event;         // of the first that says what it sampled
    pthread_mutex_t borrowing; // one worker is read again at a time
    struct error *failure;     // to do so
};

// The reducer must not move afterwards.
void run_reducer_init(struct run_reducer *reducer, struct scheduler *scheduler, const struct run *run);
void run_reducer_deinit(struct run_reducer *reducer);
// Adds the digest of the run's next input, if it belongs there, and hands the worker to the listener.
MUST_USE struct error *run_reducer_take(struct run_reducer *reducer, struct digest_job *job);
// Concludes, and hands the run to the listener if any worker gave data.
MUST_USE struct error *run_reducer_finish(struct run_reducer *reducer);
