// The cache is a short array searched by key. The first thread to ask for a value claims its slot and builds it outside
// the lock, so a builder may ask for other values.
#include "analyze/context.h"

#include <assert.h>

void context_init(struct worker_context *ctx, struct worker *worker, struct identity identity, struct thread_pool *pool)
{
    *ctx = (struct worker_context){.worker = worker,
                                   .heap = &worker->heap,
                                   .pool = worker->trace.span_count < SPANS_WORTH_SHARING ? NULL : pool,
                                   .identity = identity,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .built = PTHREAD_COND_INITIALIZER};
    if (worker->host)
        ctx->identity.host = worker_text(worker, worker->host).data;
}

void context_deinit(struct worker_context *ctx)
{
    pthread_cond_destroy(&ctx->built);
    pthread_mutex_destroy(&ctx->lock);
}

const void *context_cached(struct worker_context *ctx, const struct cached *key)
{
    pthread_mutex_lock(&ctx->lock);
    struct cache_slot *slot = ctx->cache;
    while (slot->key && slot->key != key) {
        slot++;
        assert(slot < ctx->cache + MOST_CACHED);
    }
    if (!slot->key) {
        slot->key = key;
        pthread_mutex_unlock(&ctx->lock);
        if ((slot->value = heap_alloc(ctx->heap, 1, key->size_bytes)) && !heap_failed(ctx->heap))
            key->build(ctx, slot->value);
        pthread_mutex_lock(&ctx->lock);
        slot->ready = true;
        pthread_cond_broadcast(&ctx->built);
    }
    while (!slot->ready)
        pthread_cond_wait(&ctx->built, &ctx->lock);
    pthread_mutex_unlock(&ctx->lock);
    return heap_failed(ctx->heap) ? NULL : slot->value;
}

void context_forget_cached(struct worker_context *ctx, const void *kept, const void *also_kept)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_CACHED; i++) {
        struct cache_slot slot = ctx->cache[i];
        ctx->cache[i] = (struct cache_slot){0};
        if (slot.value && (slot.value == kept || slot.value == also_kept))
            ctx->cache[count++] = slot;
    }
}

struct track_loop {
    const struct worker *worker;
    unsigned roles;
    void (*each)(void *argument, size_t track);
    void *argument;
};

static void visit_track(void *argument, size_t index)
{
    const struct track_loop *loop = argument;
    if (loop->worker->trace.tracks.items[index].roles & loop->roles)
        loop->each(loop->argument, index);
}

void context_each_track(struct worker_context *ctx, unsigned roles, void (*each)(void *argument, size_t track),
                        void *argument)
{
    if (ctx->worker->trace.roles & roles)
        parallel_for(ctx->pool, ctx->worker->trace.tracks.count, visit_track,
                     &(struct track_loop){ctx->worker, roles, each, argument});
}
