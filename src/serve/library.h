// What a server knows of its PATHs: the runs that are there now, and the tables and workers that it has read of them.
//
// One thread makes all changes, and reads as it likes. Others read between library_hold and library_release.
#pragma once

#include "output/page/tables.h"
#include "pipeline/loaded_worker.h"
#include "timeline/layout.h"

// An id stays the same for as long as the name does. A version changes with any of the files.
struct stamp {
    uint64_t id, version;
};

// What has been read: a run's packs, or a worker with its board.
struct holding {
    struct holding *next;
    struct stamp stamp;
    size_t bytes;
    _Atomic uint64_t used_at;

    struct heap heap;
    struct bundle bundle; // the names start with a slash
    int64_t start_ns;

    struct budget budget;
    struct loaded_worker loaded;
    struct timeline_layout layout;
};

// One look at the PATHs.
struct survey {
    struct heap heap;
    struct discovery own; // unused by the first survey, which borrows the command's
    const struct discovery *discovery;
    struct stamp *runs, *inputs;
};

struct library {
    struct pipeline pipeline; // the options with which to read
    struct texts paths;
    pthread_rwlock_t lock;
    struct survey *survey;
    _Atomic int64_t survey_due_ns;
    struct holding *holdings;
    size_t held_bytes;
    _Atomic uint64_t clock;
};

// Borrows what the pipeline points to, and the paths. The library must not move afterwards; start it zeroed.
MUST_USE struct error *library_open(struct library *library, const struct pipeline *pipeline, struct texts paths);
void library_deinit(struct library *library);

void library_hold(struct library *library);
void library_release(struct library *library);

bool library_survey_is_due(const struct library *library);
// The run or the unit with this id, or null.
const struct run *library_run(const struct library *library, uint64_t id);
const struct worker_input *library_unit(const struct library *library, const struct run *run, uint64_t id);
struct stamp library_run_stamp(const struct library *library, const struct run *run);
struct stamp library_unit_stamp(const struct library *library, const struct worker_input *input);
// Of whatever version; null if there is none.
const struct holding *library_find(struct library *library, uint64_t id);

// ---- Changes. Each may let go of any holding, and a survey of every run and unit too.

// If the PATHs cannot be searched just now, the runs stay as they were.
void library_survey(struct library *library);
MUST_USE struct error *library_read_run(struct library *library, const struct run *run);
MUST_USE struct error *library_read_worker(struct library *library, const struct run *run,
                                           const struct worker_input *input);
// Makes room, and gives a pipeline over just that run, without requests. `*view` must outlive it.
struct pipeline library_pipeline(struct library *library, const struct run *run, struct discovery *view);
