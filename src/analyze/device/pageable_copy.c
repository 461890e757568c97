// The device waits for copies from or to memory that is not pinned.
#include "analyze/steps/step_rule.h"

enum { LEAST_PCT = 2 };

static bool is_pageable(struct bytes name) { return bytes_find(name, "Pageable"); }

static void digest(struct study *study, struct table *table)
{
    const struct counted_steps *steps = study->worker->roles & ROLES(ROLE_MEMCPY) ? study_counted_steps(study) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(study, steps, FINDING_pageable_copy, LEAST_PCT);
    if (steps->shares_ns[SHARE_MEMCPY] <= finding.least_ns)
        return;
    struct suspects copies = suspects_of(study, steps, ROLES(ROLE_KERNEL));
    const bool *pageable = names_where(study, is_pageable);
    if (heap_failed(study->heap))
        return;
    EACH_SPAN (copy, study->worker, ROLES(ROLE_MEMCPY))
        if (pageable[copy->name])
            suspects_add(&copies, copy);
    finding.at_stake_ns = finding.claims_ns[SHARE_MEMCPY] = suspects_exposed_ns(&copies);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    finding.subject = name_times_largest(&copies.names);
    finding.message =
        heap_format(study->heap, "%s copies pageable memory, while no kernel runs, for %s; most of all in %s.",
                    study->identity.worker, say_of_step(study->heap, steps, finding.at_stake_ns),
                    say_name(study->heap, finding.subject));
    finding.advice =
        bytes_find(finding.subject, "DtoH")
            ? "Copy results into a tensor made with pin_memory=True, and pass non_blocking=True."
            : "Set pin_memory=True on the DataLoader, and move batches with .to(device, non_blocking=True).";
    finding.evidence = (struct evidence){"spans", finding.worker, BYTES("Pageable")};
    finding_add(table, &finding);
}

const struct analysis pageable_copy_rule = {RULE(pageable_copy), .digest = digest};
