// What the rules about one worker's counted steps share.
#pragma once

#include "analyze/findings/rule.h"
#include "analyze/steps/counted_steps.h"
#include "analyze/steps/name_times.h"

// A finding about the studied worker, with its `steps` rows for evidence. It must be over `least_pct` of the steps.
struct finding finding_in_steps(const struct worker_context *ctx, const struct counted_steps *steps,
                                enum finding_kind kind, int least_pct);
// "74.0 ms a step", or "222 ms" if the trace marks no steps.
const char *say_per_step(struct heap *heap, const struct counted_steps *steps, int64_t ns);
// "74.0 ms of each 412 ms step", or "222 ms of the trace's 1.24 s".
const char *say_of_step(struct heap *heap, const struct counted_steps *steps, int64_t ns);

// Such as "kernels" or "the data loader".
const char *say_share_name(enum share share);

// Spans that cost time only while they are *exposed*: in a counted step, with no span of some other roles active.
struct suspects {
    struct name_times names; // their exposed time
    int64_t count;           // of those that have any
    const struct counted_steps *steps;
    unsigned hiding_roles;
    struct ruler exposed; // measured when it is first needed
    struct intervals active;
};

struct suspects suspects_of(struct worker_context *ctx, const struct counted_steps *steps, unsigned hiding_roles);
// Returns the span's exposed time.
int64_t suspects_add(struct suspects *suspects, const struct span *span);
// The time for which any was exposed.
int64_t suspects_exposed_ns(struct suspects *suspects);
