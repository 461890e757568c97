// Many kernels lack a launch or precede it, so some figures are off.
#include "analyze/operators/earlier_ops.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { LEAST_PCT = 10 };

struct kernel_counts {
    int64_t all, unlaunched, early;
};

static void count_track(const struct worker *worker, const struct track *track, const struct intervals *windows,
                        struct kernel_counts *counts)
{
    const struct interval *window = windows->items, *end = window + windows->count;
    VEC_EACH (kernel, &track->spans) {
        while (window < end && window->end_ns <= kernel->start_ns)
            window++;
        if (window == end || kernel->start_ns < window->start_ns || !span_is(kernel, ROLES_KERNELS))
            continue;
        struct span_ref launch = worker_launch(worker, kernel);
        counts->all++;
        counts->unlaunched += launch.index == NO_SPAN;
        counts->early += launch.index != NO_SPAN && kernel->start_ns < worker_span(worker, launch)->start_ns;
    }
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_steps *steps =
        worker->trace.roles & ROLES_KERNELS && !worker->trace.conventions.launches_optional ? context_counted_steps(ctx)
                                                                                            : NULL;
    if (!steps)
        return;
    struct kernel_counts counts = {0};
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_KERNELS)
            count_track(worker, track, &steps->windows.set, &counts);
    // --from takes launches away, which is no fault of the trace.
    bool unlaunched = !earlier_ops_exist(ctx) && counts.unlaunched * 100 > counts.all * LEAST_PCT;
    if (!unlaunched && counts.early * 100 <= counts.all * LEAST_PCT)
        return;
    struct finding finding = {.kind = FINDING_incomplete_trace, .worker = bytes_of(ctx->identity.worker)};
    finding.message = heap_format(
        ctx->heap, "Of the %s in the steps of %s, %s %s.", say_counted(ctx->heap, counts.all, "kernel"),
        ctx->identity.worker, say_share(ctx->heap, unlaunched ? counts.unlaunched : counts.early, counts.all),
        unlaunched ? "have no launch, so the device time of operators is too low"
                   : "start before their launch: the device's clock is off, and so are launch delays and idle causes");
    finding.advice =
        framework_advice(worker->trace.framework, unlaunched ? ADVICE_LAUNCHES_MISSING : ADVICE_DEVICE_CLOCK_OFF);
    finding.evidence = (struct evidence){"launches", finding.worker};
    finding_add(table, &finding);
}

const struct analysis incomplete_trace_rule = {RULE(incomplete_trace), .digest = digest};
