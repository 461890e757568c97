// A worker's counted steps, taken together: what the rules about shares of a step start from.
#pragma once

#include "analyze/steps/step_shares.h"
#include "base/ruler.h"

struct counted_steps {
    int64_t count, total_ns, shares_ns[SHARE_COUNT];
    bool marked;
    struct ruler windows;
};

// Null, too, for a worker without steps.
const struct counted_steps *context_counted_steps(struct worker_context *ctx);

// The time of the span that lies in them.
static inline int64_t counted_time(const struct counted_steps *steps, const struct span *span)
{
    return ruler_length_within(&steps->windows, (struct interval){span->start_ns, span->end_ns});
}

// Rounds down, and cannot overflow.
static inline int64_t percent_of(int64_t whole, int pct) { return (int64_t)((__int128)whole * pct / 100); }
