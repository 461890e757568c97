// How the ranks differ within each step. A rank that is late now and then has an ordinary mean, so only this shows
// what makes ranks wait for each other in turns.
#pragma once

#include "analyze/analysis.h"
#include "analyze/steps/step_shares.h"

extern const struct analysis step_spread_analysis; // a merged input

// The share, other than communication, in which the rank with most of it is furthest above the mean. `spread_ns` is how
// far, in the cycle's mean counted step.
enum share step_spread_of(const struct table *merged, int64_t cycle, int64_t *spread_ns);
