// The host stops to fetch results, while the device has nothing to do.
#include "analyze/operators/op_tree.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { LEAST_PCT = 5 };

struct syncs {
    struct suspects calls;
    struct name_times ops;
    const bool *is_sync, *is_copy, *fetching; // by name
};

static void search_track(struct syncs *syncs, const struct track *track, const uint32_t *parents)
{
    struct heap *heap = syncs->ops.ctx->heap;
    uint32_t *fetchers = HEAP_ARRAY(heap, uint32_t, track->spans.count); // by op: the name of the one at or above it
    for (size_t i = 0; fetchers && i < track->spans.count; i++) {
        const struct span *op = &track->spans.items[i];
        if (span_is(op, ROLES_OPS))
            fetchers[i] = syncs->fetching[op->name] ? op->name : parents[i] == NO_SPAN ? 0 : fetchers[parents[i]];
    }
    for (size_t i = 0; fetchers && i < track->spans.count; i++) {
        const struct span *call = &track->spans.items[i];
        if (call->role == ROLE_CALL && (syncs->is_sync[call->name] || syncs->is_copy[call->name]) &&
            parents[i] != NO_SPAN && fetchers[parents[i]])
            name_times_add(&syncs->ops, fetchers[parents[i]], suspects_add(&syncs->calls, call));
    }
    heap_free(heap, fetchers);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_steps *steps = worker->trace.roles & ROLES(ROLE_CALL) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_host_sync, LEAST_PCT);
    if (steps->shares_ns[SHARE_RUNTIME] <= finding.least_ns)
        return;
    struct syncs syncs = {suspects_of(ctx, steps, ROLES_DEVICE | ROLES(ROLE_COLLECTIVE)),
                          {.ctx = ctx},
                          names_of_class(ctx->heap, &worker->strings, NAME_SYNC_CALL),
                          names_of_class(ctx->heap, &worker->strings, NAME_COPY_CALL),
                          names_of_class(ctx->heap, &worker->strings, NAME_BLOCKING_OP)};
    const struct op_tree *tree = context_op_tree(ctx);
    if (!tree)
        return;
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        if (worker->trace.tracks.items[i].roles & ROLES(ROLE_CALL))
            search_track(&syncs, &worker->trace.tracks.items[i], tree->tracks[i].parents);
    finding.at_stake_ns = finding.claims_ns[SHARE_RUNTIME] = suspects_exposed_ns(&syncs.calls);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    struct heap *heap = ctx->heap;
    struct bytes op = name_times_largest(&syncs.ops);
    finding.subject = name_times_largest(&syncs.calls.names);
    finding.message =
        heap_format(heap, "%s blocks for %s while its device is idle: %s in all, most of all %s under %s.",
                    ctx->identity.worker, say_of_step(heap, steps, finding.at_stake_ns),
                    say_counted(heap, syncs.calls.count, "call"), say_name(heap, finding.subject), say_name(heap, op));
    finding.advice = framework_advice(worker->trace.framework,
                                      name_is(op, NAME_MOVING_OP) ? ADVICE_BLOCKING_MOVES : ADVICE_BLOCKING_READS);
    finding.evidence = (struct evidence){"regions", finding.worker, finding.subject};
    finding_add(table, &finding);
}

const struct analysis host_sync_rule = {RULE(host_sync), .digest = digest};
