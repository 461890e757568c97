// Narrows the steps to those that are wanted, cuts the worker to their time, and keeps the cached results that only the
// whole trace can give.
#include "analyze/steps/focus.h"

#include "analyze/operators/op_tree.h"
#include "analyze/steps/step_shares.h"
#include "base/text.h"

static struct interval wanted_time(const struct worker_context *ctx)
{
    const struct settings *settings = &ctx->settings;
    int64_t zero_ns = add_saturating(ctx->run_start_ns, -ctx->worker->base_ns);
    return (struct interval){settings->has_from ? add_saturating(zero_ns, settings->from_ns) : -INT64_MAX,
                             settings->has_to ? add_saturating(zero_ns, settings->to_ns) : INT64_MAX};
}

static struct interval within(struct interval interval, struct interval bounds)
{
    int64_t start_ns = max_i64(interval.start_ns, bounds.start_ns);
    return (struct interval){start_ns, max_i64(start_ns, min_i64(interval.end_ns, bounds.end_ns))};
}

static bool is_wanted(const struct settings *settings, const struct step *step)
{
    int64_t number;
    return !settings->steps.count ||
           (text_to_integer(step_number(step), &number) && ranges_hold(&settings->steps, number));
}

// Neighbouring steps are kept with whatever lies between them.
static void add_step(struct heap *heap, struct intervals *set, struct interval interval, bool follows)
{
    intervals_add(heap, set,
                  follows && set->count ? min_i64(vec_last(set)->end_ns, interval.start_ns) : interval.start_ns,
                  interval.end_ns);
}

// A step that is asked for by its number counts even if it is warm-up, and a part of one counts only if there is no
// whole one.
static void keep_steps(struct worker_context *ctx, struct step_windows *windows, struct step_shares *shares,
                       struct cut *cut, struct interval time)
{
    size_t count = 0, counted_count = 0;
    bool follows = false;
    for (size_t i = 0; i < windows->steps.count; i++) {
        struct step step = windows->steps.items[i];
        int64_t length_ns = interval_length(step.window);
        step.window = within(step.window, time);
        step.marker = within(step.marker, time);
        bool kept = is_wanted(&ctx->settings, &step) && interval_length(step.window) > 0;
        if (kept) {
            add_step(ctx->heap, &cut->host, step.marker, follows);
            add_step(ctx->heap, &cut->device, step.window, follows);
            step.counted = (step.counted || ctx->settings.steps.count) && interval_length(step.window) == length_ns;
            counted_count += step.counted;
            if (shares)
                memmove(shares->of_step[count], shares->of_step[i], sizeof *shares->of_step);
            windows->steps.items[count++] = step;
        }
        follows = kept;
    }
    windows->steps.count = count;
    VEC_EACH (step, &windows->steps)
        step->counted |= !counted_count && !ctx->identity.is_stub;
    intervals_normalize(ctx->heap, &cut->host);
    intervals_normalize(ctx->heap, &cut->device);
}

void context_focus(struct worker_context *ctx, struct worker *worker)
{
    const struct settings *settings = &ctx->settings;
    struct interval time = wanted_time(ctx);
    struct cut cut = {.by_launch =
                          !settings->has_from && !settings->has_to && !worker->trace.conventions.steps_as_marked};
    // By launch, the host's work for later steps goes although it lies in a window. So the shares are taken first.
    struct step_windows *windows = (struct step_windows *)context_step_windows(ctx);
    struct step_shares *shares = cut.by_launch ? (struct step_shares *)context_step_shares(ctx) : NULL;
    if (!windows || heap_failed(ctx->heap))
        return;
    keep_steps(ctx, windows, shares, &cut, time);
    if (!settings->steps.count) {
        cut.device = (struct intervals){0};
        intervals_add(ctx->heap, &cut.device, time.start_ns, time.end_ns);
    }
    cut.host = cut.by_launch ? cut.host : cut.device;
    const void *kept = cut.by_launch ? (const void *)shares : earlier_ops_gather(ctx, &cut.host);
    worker_cut(worker, &cut, ctx->pool);
    context_forget_cached(ctx, windows, kept);
    worker_notice(worker, NOTICE_launched_earlier, earlier_ops_exist(ctx), UNKNOWN, NULL);
}
