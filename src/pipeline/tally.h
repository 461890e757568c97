// One run's tables, as its workers' digests arrive in order. Private to this folder.
#pragma once

#include "pipeline/digest.h"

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
    struct error *failure;   // of a borrowing
};

// The tally must not move afterwards.
void tally_init(struct tally *tally, const struct pipeline *pipeline, const struct plan *plan, const struct run *run,
                struct budget *budget);
void tally_deinit(struct tally *tally);
// A worker's start counts for the run's even if nothing of it is selected.
void tally_note_start(struct tally *tally, int64_t start_ns);
// Whether the digest only sums up ranks that the tally has in full, and so must not be added.
bool tally_supersedes(const struct tally *tally, const struct digest *digest);
// Hands the worker to the listener, too.
MUST_USE struct error *tally_add(struct tally *tally, const struct unit *unit, const struct digest *digest);
// Concludes, and hands the run to the listener if any worker gave data.
MUST_USE struct error *tally_finish(struct tally *tally);
