// All spans of all tracks, summed by the path of names that leads to them; or the totals that the trace states.
#pragma once

#include "analyze/context.h"

struct call_tree {
    struct strpool names; // a step marker's is without its number
    struct pathtree paths;
    VEC(struct path_totals) totals; // by path
    int64_t overlap_count;          // spans that partly overlap an earlier one
};

const struct call_tree *context_call_tree(struct worker_context *ctx);
// Gives a table without paths those of the tree, and returns their totals by its ids. Paths that it spells alike are
// one.
const struct path_totals *call_tree_in_table(struct worker_context *ctx, struct table *table, size_t *count);
// Likewise for a worker that only sums up its run. Any other gives a count of at most 1.
const struct path_spread *spreads_in_table(struct worker_context *ctx, struct table *table, size_t *count);
