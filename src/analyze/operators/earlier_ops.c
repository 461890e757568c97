// Walks the whole worker's ops with only the device time that the cut would part from its launch.
#include "analyze/operators/earlier_ops.h"

struct earlier_op {
    struct span span;
    struct op_times times;
};

struct earlier_ops {
    struct heap *heap;
    struct earlier_op *items;
    size_t count, capacity;
};

static void build(struct worker_context *ctx, void *part) { ((struct earlier_ops *)part)->heap = ctx->heap; }

static const struct cached earlier_ops_part = {sizeof(struct earlier_ops), build};

// A span without length counts as 1 ns long, as it does for the cut.
static int64_t time_within(const struct intervals *kept, int64_t start_ns, int64_t end_ns)
{
    int64_t length_ns = 0;
    for (size_t i = intervals_find(kept, start_ns); i < kept->count && kept->items[i].start_ns < end_ns; i++)
        length_ns += min_i64(end_ns, kept->items[i].end_ns) - max_i64(start_ns, kept->items[i].start_ns);
    return length_ns;
}

static void keep_op(void *context, const struct span *op, const struct op_times *times)
{
    struct earlier_ops *ops = context;
    struct earlier_op kept = {*op, {0, times->device_self_ns, times->device_total_ns, .is_earlier = true}};
    kept.span.end_ns = kept.span.start_ns;
    if (times->device_total_ns && op->role != ROLE_STEP)
        vec_push(ops->heap, ops, kept);
}

const struct earlier_ops *earlier_ops_gather(struct worker_context *ctx, const struct intervals *kept)
{
    const struct worker *worker = ctx->worker;
    struct earlier_ops *ops = (struct earlier_ops *)context_cached(ctx, &earlier_ops_part);
    bool applies =
        !worker->trace.conventions.ops_stated && worker->trace.roles & ROLES_OPS && worker->trace.roles & ROLES_DEVICE;
    const struct op_tree *whole = ops && applies ? context_op_tree(ctx) : NULL;
    int64_t *launched_ns = whole ? HEAP_ARRAY(ctx->heap, int64_t, worker->trace.links.call_count) : NULL;
    if (!launched_ns)
        return ops;
    EACH_SPAN (event, worker, ROLES_DEVICE) {
        struct span_ref launch = worker_launch(worker, event);
        const struct span *call = launch.index == NO_SPAN ? NULL : worker_span(worker, launch);
        if (call && !time_within(kept, call->start_ns, max_i64(call->end_ns, call->start_ns + 1)))
            accumulate(&launched_ns[links_launch(&worker->trace.links, event->link)],
                       time_within(kept, event->start_ns, event->end_ns));
    }
    for (size_t track = 0; track < worker->trace.tracks.count; track++)
        op_tree_walk(ctx, &(struct op_tree){whole->tracks, launched_ns}, track, keep_op, ops);
    heap_free(ctx->heap, launched_ns);
    return ops;
}

bool earlier_ops_exist(struct worker_context *ctx)
{
    const struct earlier_ops *ops = ctx->worker->trace.is_cut ? context_cached(ctx, &earlier_ops_part) : NULL;
    return ops && ops->count;
}

void earlier_ops_walk(struct worker_context *ctx,
                      void (*visit)(void *context, const struct span *op, const struct op_times *times), void *context)
{
    const struct earlier_ops *ops = ctx->worker->trace.is_cut ? context_cached(ctx, &earlier_ops_part) : NULL;
    for (size_t i = 0; ops && i < ops->count; i++)
        visit(context, &ops->items[i].span, &ops->items[i].times);
}
