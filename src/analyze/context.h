// A finished worker while it is analysed, with a cache of the values that several analyses share, such as the tree of
// ops. Each is built when it is first asked for. The analyses of one worker run on several threads.
#pragma once

#include "analyze/settings.h"
#include "model/worker.h"
#include "table/table.h"

// What discovery knows of a worker.
struct identity {
    const char *run, *worker;
    const char *host; // may be null
    int64_t cycle;    // may be UNKNOWN
    bool is_stub;     // the run has shown that its only step is incomplete; see workers/recordings.h
};

struct worker_context;

// Declares a value that several analyses share. Its address is its key, so it is static.
struct cached {
    size_t size_bytes;
    void (*build)(struct worker_context *ctx, void *value); // it starts zeroed, and lives on the context's heap
};

enum { MOST_CACHED = 48 };

struct worker_context {
    const struct worker *worker;
    struct heap *heap; // the worker's: when it has failed, every result is thrown away
    struct thread_pool *pool;
    struct identity identity;
    struct settings settings;
    int64_t run_start_ns; // on the shared clock; only with NEED_RUN_START, `--from` or `--to`

    pthread_mutex_t lock;
    pthread_cond_t built;
    struct cache_slot {
        const struct cached *key;
        void *value;
        bool ready;
    } cache[MOST_CACHED];
};

void context_init(struct worker_context *ctx, struct worker *worker, struct identity identity,
                  struct thread_pool *pool);
void context_deinit(struct worker_context *ctx);

// Builds the value, or waits for the thread that is building it. Null when the heap has failed.
const void *context_cached(struct worker_context *ctx, const struct cached *key);
// After the worker has changed: all cached values but these two, which may be null, are built again when they are asked
// for.
void context_forget_cached(struct worker_context *ctx, const void *kept, const void *also_kept);

// Calls each(argument, index) for every track that has a span of these roles, or for all with ROLES_ALL, on all
// threads.
void context_each_track(struct worker_context *ctx, unsigned roles, void (*each)(void *argument, size_t track),
                        void *argument);

// Declares `span` as a pointer to each of the worker's spans of these roles, by track and then in its order.
// Its track is `span`_track, and `break` goes on to the next track.
#define EACH_SPAN(span, worker, wanted) \
    VEC_EACH (span##_track, &(worker)->trace.tracks) \
        if (span##_track->roles & (wanted)) \
            VEC_EACH (span, &span##_track->spans) \
                if (span_is(span, (wanted)))

// The cell for one of the worker's strings; null for 0.
static inline int64_t context_text(const struct worker_context *ctx, struct table *table, uint32_t id)
{
    return table_intern(table, worker_text(ctx->worker, id));
}

// The cell of a COLUMN_TIME.
static inline int64_t context_time(const struct worker_context *ctx, int64_t time_ns)
{
    return time_ns == UNKNOWN ? UNKNOWN : ctx->worker->base_ns + time_ns;
}
