// Stands in one step for a worker whose profiler marks none.
#include "analyze/kernels/counted.h"

static void build_all_work(struct worker_context *ctx, void *value)
{
    struct interval extent = ctx->worker->trace.work_extent;
    struct intervals all = {0};
    intervals_add(ctx->heap, &all, extent.start_ns, extent.end_ns);
    *(struct counted_steps *)value = (struct counted_steps){
        .count = 1, .total_ns = intervals_length(&all), .windows = interval_sums_of(ctx->heap, all)};
}

const struct counted_steps *context_steps_or_all(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct counted_steps), build_all_work};
    const struct counted_steps *steps = context_counted_steps(ctx);
    return steps || ctx->identity.is_stub ? steps : context_cached(ctx, &key);
}
