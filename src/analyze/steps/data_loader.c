// Steps wait for their input.
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { LEAST_PCT = 5 };

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps =
        ctx->worker->trace.roles & ROLES(ROLE_LOADER) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_data_loader, LEAST_PCT);
    finding.at_stake_ns = finding.claims_ns[SHARE_LOADER] = steps->shares_ns[SHARE_LOADER];
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    struct name_times loaders = {.ctx = ctx};
    EACH_SPAN (loader, ctx->worker, ROLES(ROLE_LOADER))
        name_times_add(&loaders, loader->name, counted_time(steps, loader));
    finding.subject = name_times_largest(&loaders);
    finding.message = heap_format(ctx->heap, "%s waits for its data loader for %s.", ctx->identity.worker,
                                  say_of_step(ctx->heap, steps, finding.at_stake_ns));
    bool in_process = name_is(finding.subject, NAME_IN_PROCESS_LOADER);
    finding.advice =
        framework_advice(ctx->worker->trace.framework, in_process ? ADVICE_IN_PROCESS_LOADER : ADVICE_SLOW_LOADER);
    finding_add(table, &finding);
}

const struct analysis data_loader_rule = {RULE(data_loader), .digest = digest};
