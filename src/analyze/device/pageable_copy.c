// The device waits for copies from or to memory that is not pinned.
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { LEAST_PCT = 2 };

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps =
        ctx->worker->trace.roles & ROLES(ROLE_MEMCPY) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_pageable_copy, LEAST_PCT);
    if (steps->shares_ns[SHARE_MEMCPY] <= finding.least_ns)
        return;
    struct suspects copies = suspects_of(ctx, steps, ROLES(ROLE_KERNEL));
    const bool *pageable = names_of_class(ctx->heap, &ctx->worker->strings, NAME_PAGEABLE_COPY);
    if (heap_failed(ctx->heap))
        return;
    EACH_SPAN (copy, ctx->worker, ROLES(ROLE_MEMCPY))
        if (pageable[copy->name])
            suspects_add(&copies, copy);
    finding.at_stake_ns = finding.claims_ns[SHARE_MEMCPY] = suspects_exposed_ns(&copies);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    finding.subject = name_times_largest(&copies.names);
    finding.message = heap_format(
        ctx->heap, "%s copies pageable memory, while no kernel runs, for %s; most of all in %s.", ctx->identity.worker,
        say_of_step(ctx->heap, steps, finding.at_stake_ns), say_name(ctx->heap, finding.subject));
    bool to_host = name_is(finding.subject, NAME_COPY_TO_HOST);
    finding.advice =
        framework_advice(ctx->worker->trace.framework, to_host ? ADVICE_PAGEABLE_TO_HOST : ADVICE_PAGEABLE_TO_DEVICE);
    const char *sign = name_sign(finding.subject, NAME_PAGEABLE_COPY); // null when the heap has failed
    finding.evidence = (struct evidence){"spans", finding.worker, bytes_of(sign ? sign : "")};
    finding_add(table, &finding);
}

const struct analysis pageable_copy_rule = {RULE(pageable_copy), .digest = digest};
