// The device waits for copies from or to memory that is not pinned.
#include "analyze/steps/step_rule.h"

enum { LEAST_PCT = 2 };

static bool is_pageable(struct bytes name) { return bytes_find(name, "Pageable"); }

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
    const bool *pageable = names_where(ctx, is_pageable);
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
    finding.advice =
        bytes_find(finding.subject, "DtoH")
            ? "Copy results into a tensor made with pin_memory=True, and pass non_blocking=True."
            : "Set pin_memory=True on the DataLoader, and move batches with .to(device, non_blocking=True).";
    finding.evidence = (struct evidence){"spans", finding.worker, BYTES("Pageable")};
    finding_add(table, &finding);
}

const struct analysis pageable_copy_rule = {RULE(pageable_copy), .digest = digest};
