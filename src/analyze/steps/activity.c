#include "analyze/steps/activity.h"

#include "analyze/steps/step_windows.h"

#define ACTIVE_ROLES (ROLES_WORK & ~ROLES(ROLE_STEP))

struct gathering {
    struct worker_context *ctx;
    struct activity *by_track, *all;
    const bool *marker_names;
};

static void gather_track(void *argument, size_t index)
{
    const struct gathering *gathering = argument;
    const bool *markers = gathering->marker_names;
    struct activity activity = {0};
    VEC_EACH (span, &gathering->ctx->worker->trace.tracks.items[index].spans)
        if (span_is(span, ACTIVE_ROLES) && !(markers && span->role == ROLE_OP && markers[span->name]))
            intervals_add(gathering->ctx->heap, &activity.of[span->role], span->start_ns, span->end_ns);
    gathering->by_track[index] = activity;
}

static void join_tracks(void *argument, size_t role)
{
    const struct gathering *gathering = argument;
    struct heap *heap = gathering->ctx->heap;
    struct intervals all = {0};
    bool mixed = false;
    for (size_t i = 0; i < gathering->ctx->worker->trace.tracks.count; i++) {
        struct intervals *more = &gathering->by_track[i].of[role];
        if (more->count > all.count) { // the smaller is the one to copy
            struct intervals held = all;
            all = *more;
            *more = held;
        }
        mixed |= more->count > 0;
        intervals_add_all(heap, &all, more);
        vec_free(heap, more);
    }
    if (mixed)
        intervals_settle(heap, &all);
    gathering->all->of[role] = all;
}

static void build(struct worker_context *ctx, void *part)
{
    struct gathering gathering = {ctx, HEAP_ARRAY(ctx->heap, struct activity, ctx->worker->trace.tracks.count), part,
                                  context_marker_names(ctx)};
    if (!gathering.by_track)
        return;
    context_each_track(ctx, ACTIVE_ROLES, gather_track, &gathering);
    parallel_for(ctx->pool, ROLE_COUNT, join_tracks, &gathering);
    heap_free(ctx->heap, gathering.by_track);
}

const struct activity *context_activity(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct activity), build};
    return context_cached(ctx, &part);
}
