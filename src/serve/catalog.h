// The runs and workers that are under a server's PATHs now, each with an id and a version.
//
// One thread at a time refreshes it, and reads as it likes. Others read between catalog_lock and catalog_unlock.
#pragma once

#include "pipeline/worker_cache.h"

struct catalog {
    const struct pipeline *pipeline;
    struct texts paths;
    pthread_rwlock_t lock;
    struct catalog_snapshot *snapshot;
    _Atomic int64_t refresh_due_ns;
};

// Starts from the pipeline's discovery. Borrows the pipeline and the paths; the catalog must not move afterwards.
MUST_USE struct error *catalog_open(struct catalog *catalog, const struct pipeline *pipeline, struct texts paths);
// Accepts a zeroed catalog.
void catalog_deinit(struct catalog *catalog);

void catalog_lock(struct catalog *catalog);
void catalog_unlock(struct catalog *catalog);

bool catalog_is_stale(const struct catalog *catalog);
// Searches the PATHs again, which frees every run and input. If they cannot be searched just now, nothing changes.
void catalog_refresh(struct catalog *catalog);
// Keeps today's runs and inputs through refreshes, until any thread lets go of the result.
struct catalog_snapshot *catalog_hold(struct catalog *catalog);
void catalog_let_go(struct catalog_snapshot *snapshot);

const struct discovery *catalog_discovery(const struct catalog *catalog);
// An id stays the same for as long as the name does. A version changes with any of the files.
struct cache_key catalog_run_key(const struct catalog *catalog, const struct run *run);
struct cache_key catalog_input_key(const struct catalog *catalog, const struct worker_input *input);
// The run or the input with this id, or null.
const struct run *catalog_find_run(const struct catalog *catalog, uint64_t id);
const struct worker_input *catalog_find_input(const struct catalog *catalog, const struct run *run, uint64_t id);
