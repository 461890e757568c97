#include "analyze/steps/counted_steps.h"

static void build(struct worker_context *ctx, void *part)
{
    struct counted_steps *counted = part;
    const struct step_shares *shares = context_step_shares(ctx);
    if (!shares || (ctx->worker->trace.conventions.steps_as_marked && !shares->windows->marked))
        return;
    struct intervals windows = {0};
    for (size_t i = 0; i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        if (!step->counted)
            continue;
        counted->count++;
        counted->marked = shares->windows->marked;
        accumulate(&counted->total_ns, interval_length(step->window));
        for (int share = 0; share < SHARE_COUNT; share++)
            accumulate(&counted->shares_ns[share], shares->of_step[i][share]);
        intervals_add(ctx->heap, &windows, step->window.start_ns, step->window.end_ns);
    }
    intervals_settle(ctx->heap, &windows);
    counted->windows = ruler_of(ctx->heap, windows);
}

const struct counted_steps *context_counted_steps(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct counted_steps), build};
    const struct counted_steps *counted = context_cached(ctx, &part);
    return counted && counted->total_ns > 0 ? counted : NULL;
}
