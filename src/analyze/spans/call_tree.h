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
// Adds the tree's paths to a table that has none yet, and returns their totals by the table's path ids. Paths that
// the table spells alike are summed.
const struct path_totals *call_tree_in_table(struct worker_context *ctx, struct table *table, size_t *count);
// Likewise for a worker that is a summary of all its run's ranks. Any other worker gives a count of at most 1.
const struct path_spread *spreads_in_table(struct worker_context *ctx, struct table *table, size_t *count);
