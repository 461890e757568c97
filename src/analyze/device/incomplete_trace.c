// The rule `incomplete_trace`: many kernels lack a launch or precede it, or a graph's are missing, so some figures are
// off.
#include "analyze/operators/op_tree.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { INCOMPLETE_LEAST_PCT = 10 };

struct kernel_counts {
    int64_t all, unlaunched, early;
};

static void count_kernels(const struct worker *worker, const struct track *track, const struct intervals *windows,
                          struct kernel_counts *counts)
{
    const struct interval *window = windows->items, *end = window + windows->count;
    VEC_EACH (kernel, &track->spans) {
        while (window < end && window->end_ns <= kernel->start_ns)
            window++;
        if (window == end || kernel->start_ns < window->start_ns || !span_is(kernel, ROLES_KERNELS))
            continue;
        const struct interval *launch = worker_launch_time(worker, kernel);
        counts->all++;
        counts->unlaunched += !launch;
        counts->early += launch && kernel->start_ns < launch->start_ns;
    }
}

// Returns whether most launches of graphs in the steps have no device event.
static bool add_empty_graphs(struct worker_context *ctx, const struct counted_steps *steps, struct table *table)
{
    const struct worker *worker = ctx->worker;
    bool *is_graph = names_of_class(ctx->heap, &worker->strings, NAME_GRAPH_LAUNCH), has_graphs = false;
    for (size_t i = 0; is_graph && i < strpool_size(&worker->strings); i++)
        has_graphs |= is_graph[i];
    const struct op_tree *tree = has_graphs && !worker->trace.is_cut ? context_op_tree(ctx) : NULL;
    int64_t count = 0, empty = 0;
    EACH_SPAN (call, worker, tree ? ROLES(ROLE_CALL) : 0) {
        if (!is_graph[call->name] || !call->link || !counted_time(steps, call))
            continue;
        count++;
        empty += !tree->launched_ns[links_launch(&worker->trace.links, call->link)];
    }
    heap_free(ctx->heap, is_graph);
    if (2 * empty <= count)
        return false;
    struct finding finding = {.kind = FINDING_incomplete_trace, .worker = bytes_of(ctx->identity.worker)};
    finding.message = heap_format(ctx->heap,
                                  "The steps of %s launch %s, but the trace has no kernels for %s. The device looks "
                                  "idle while a graph runs, and the kernel tables miss that time.",
                                  ctx->identity.worker, say_counted(ctx->heap, count, "graph"),
                                  empty < count ? "most of them"
                                  : count > 1   ? "any of them"
                                                : "it");
    finding.advice = framework_advice(worker->trace.framework, ADVICE_GRAPH_KERNELS_MISSING);
    finding.evidence = (struct evidence){"idle", finding.worker};
    finding_add(table, &finding);
    return true;
}

static void digest_incomplete_trace(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_steps *steps =
        worker->trace.roles & ROLES_KERNELS && !worker->trace.conventions.launches_optional ? context_counted_steps(ctx)
                                                                                            : NULL;
    if (!steps || add_empty_graphs(ctx, steps, table))
        return;
    struct kernel_counts counts = {0};
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_KERNELS)
            count_kernels(worker, track, &steps->windows.set, &counts);
    // --from takes launches away, which is no fault of the trace.
    bool unlaunched = !earlier_ops_exist(ctx) && counts.unlaunched * 100 > counts.all * INCOMPLETE_LEAST_PCT;
    if (!unlaunched && counts.early * 100 <= counts.all * INCOMPLETE_LEAST_PCT)
        return;
    struct finding finding = {.kind = FINDING_incomplete_trace, .worker = bytes_of(ctx->identity.worker)};
    finding.message = heap_format(
        ctx->heap, "Of the %s in the steps of %s, %s %s.", say_counted(ctx->heap, counts.all, "kernel"),
        ctx->identity.worker, say_share(ctx->heap, unlaunched ? counts.unlaunched : counts.early, counts.all),
        unlaunched ? "have no recorded launch, so the device time of operators is too low"
                   : "start before their launch: the device's clock is off, and so are launch delays and idle causes");
    finding.advice =
        framework_advice(worker->trace.framework, unlaunched ? ADVICE_LAUNCHES_MISSING : ADVICE_DEVICE_CLOCK_OFF);
    finding.evidence = (struct evidence){"launches", finding.worker};
    finding_add(table, &finding);
}

const struct analysis incomplete_trace_rule = {RULE(incomplete_trace), .digest = digest_incomplete_trace};
