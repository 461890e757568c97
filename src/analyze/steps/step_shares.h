// Where the time of a worker's steps went: when each role was active, each step's shares, and their sums.
#pragma once

#include "analyze/context.h"
#include "analyze/shares.h"
#include "analyze/steps/step_windows.h"
#include "base/intervals.h"

// Each instant of a step goes to the first share that is active on any track.
struct step_shares {
    const struct step_windows *windows;
    int64_t (*of_step)[SHARE_COUNT];
};

const struct step_shares *context_step_shares(struct worker_context *ctx);

// When each role is active on any of a worker's tracks.
struct activity {
    struct intervals of[ROLE_COUNT]; // those of ROLES_WORK, but for step markers; the others are empty
};

const struct activity *context_activity(struct worker_context *ctx);

// A worker's counted steps, taken together: what the rules about shares of a step start from.
struct counted_steps {
    int64_t count, total_ns, shares_ns[SHARE_COUNT];
    bool marked;
    struct interval_sums windows;
};

// Null, too, for a worker without steps.
const struct counted_steps *context_counted_steps(struct worker_context *ctx);

// The time of the span that lies in them.
static inline int64_t counted_time(const struct counted_steps *steps, const struct span *span)
{
    return interval_sums_within(&steps->windows, (struct interval){span->start_ns, span->end_ns});
}

// Rounds down, and cannot overflow.
static inline int64_t percent_of(int64_t whole, int pct) { return (int64_t)((__int128)whole * pct / 100); }
