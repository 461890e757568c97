// What a server shows of its runs: each run's packed tables and each worker's timeline, read when they are first asked
// for and then kept in the worker cache under their keys in the catalog.
//
// Only the thread whose turn it is may read into the store, with no entry pinned. Each read may evict any entry.
#pragma once

#include "output/page/tables.h"
#include "serve/catalog.h"
#include "serve/whatif.h"
#include "timeline/layout.h"

struct run_store {
    struct pipeline pipeline; // the options with which to read
    struct catalog catalog;
    struct worker_cache cache;
    pthread_mutex_t turn;
};

// The value of a run's entry. That of a worker's is a `struct timeline_layout`.
struct served_run {
    struct heap heap;
    struct bundle bundle; // the names start with a slash
    struct run_graphs graphs;
    size_t size_bytes;
};

// Borrows what the pipeline points to, and the paths. The store must not move afterwards; start it zeroed.
MUST_USE struct error *run_store_open(struct run_store *store, const struct pipeline *pipeline, struct texts paths);
void run_store_deinit(struct run_store *store);

// During its turn a thread owns the cache and the pipeline's threads, and may refresh the catalog.
void run_store_begin_turn(struct run_store *store);
void run_store_end_turn(struct run_store *store);
// Whether it is some thread's turn just now.
bool run_store_is_busy(struct run_store *store);

// These two read the files as they are now. On success `*entry` is pinned.
MUST_USE struct error *run_store_read_run(struct run_store *store, const struct run *run, struct cache_entry **entry);
MUST_USE struct error *run_store_read_worker(struct run_store *store, const struct run *run,
                                             const struct worker_input *input, struct cache_entry **entry);
// Makes room, and gives a pipeline over just that run, without requests. It does not refer to the cache, so a forked
// process may use it. `*view` must outlive it.
struct pipeline run_store_pipeline(struct run_store *store, const struct run *run, struct discovery *view);
