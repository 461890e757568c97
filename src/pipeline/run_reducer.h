// One run's tables, as its workers' digests arrive in order. Private to this folder.
#pragma once

#include "pipeline/job.h"

struct tally {
    struct heap heap;
    const struct pipeline *pipeline;
    const struct plan *plan;
    const struct run *run;
    struct budget *budget;
    struct table *rows, *merged; // by entry of the plan
    struct run_study study;
    struct map ranks; // of the workers that gave data
    uint64_t file_bytes;
    const char *weight_unit; // of the first worker with stack samples
    const char *event;       // of the first that says what it sampled
    struct error *failure;   // of a borrowing
};

// The tally must not move afterwards.
void tally_init(struct tally *tally, struct job_board *board, const struct run *run);
void tally_deinit(struct tally *tally);
// Adds the digest of the run's next unit, if it belongs there, and hands the worker to the listener.
MUST_USE struct error *tally_take(struct tally *tally, struct job *job);
// Concludes, and hands the run to the listener if any worker gave data.
MUST_USE struct error *tally_finish(struct tally *tally);
