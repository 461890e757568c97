// Digests runs in one pass: loads workers on all threads under the memory budget, computes only the tables that are
// asked for, and lets each worker's events go. Results arrive on the calling thread, in worker order.
#pragma once

#include "analyze/analysis.h"
#include "discover/discovery.h"

enum delivery {
    DELIVER_STREAM, // each worker's rows, with that worker; only where analysis_can_stream
    DELIVER_ROWS,   // all of the run's rows, with the run
    DELIVER_MERGED, // the run's workers combined, with the run
};

struct request {
    const struct analysis *analysis;
    enum delivery delivery;
    unsigned unless; // see enum worker_trait: the rows of a worker that has any of these are not wanted
};

// Whether a worker's rows are final without the rest of its run.
bool analysis_can_stream(const struct analysis *analysis);

// All its rows, as early as they can come.
static inline struct request request_for_rows(const struct analysis *analysis)
{
    return (struct request){analysis, analysis_can_stream(analysis) ? DELIVER_STREAM : DELIVER_ROWS};
}

struct worker_result {
    const struct run *run;
    const struct worker_input *input;
    const struct notices *notices;
    bool has_data;
    const struct table *const *tables; // by request; null but for DELIVER_STREAM
    int64_t rank;                      // or UNKNOWN
    unsigned traits;
};

struct run_result {
    const struct run *run;
    size_t worker_count;               // those that gave data, of which there is at least one
    uint64_t file_bytes;               // of those
    const struct table *const *tables; // by request; null for DELIVER_STREAM
    int64_t start_ns;                  // on the shared clock; UNKNOWN without times
};

struct progress {
    uint64_t done_bytes, total_bytes;
    size_t done_workers, total_workers;
};

// Any may be null. Results hold only during the call. An error ends the pipeline, which returns it.
struct listener {
    void *context;
    struct error *(*worker_done)(void *context, const struct worker_result *result);
    struct error *(*run_done)(void *context, const struct run_result *result);
    // For what needs events rather than tables: called after `worker_done` with each worker that has data, read with
    // `needs` besides the requests'. Workers then load one at a time.
    struct error *(*worker_loaded)(void *context, struct worker_context *ctx);
    unsigned needs;
    void (*progress)(void *context, struct progress progress); // some ten times a second
    // Unlike the others, called on the threads that load, side by side and in no order: with each worker that has
    // data, read with `needs`, once it is digested. A load that ran short of memory comes again.
    void (*worker_analysed)(void *context, const struct worker_input *input, struct worker_context *ctx);
};

struct pipeline {
    const struct discovery *discovery;
    const struct selection *selection;
    struct read_options read_options; // its crew is not null
    size_t memory_bytes;
    struct settings settings;
    const struct request *requests;
    size_t request_count;
    struct listener listener;
    struct cluster *cluster; // may be null; if set, only the main thread may run the pipeline
};

MUST_USE struct error *pipeline_run(const struct pipeline *pipeline);
// The start of each run, which only reading all its workers can tell. Where every run has one worker, nothing is read
// and each is UNKNOWN: it is then that worker's own start.
MUST_USE struct error *pipeline_find_starts(const struct pipeline *pipeline, int64_t *starts_ns);
