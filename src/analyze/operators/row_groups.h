// Sums a worker's events into a table: a row for each key, and a path for each chain of the worker's names.
#pragma once

#include "analyze/context.h"

// It lives on the context's heap, and belongs to one thread.
struct row_groups {
    struct worker_context *ctx;
    struct table *table; // has no rows but those added here
    struct strpool keys;
    struct map paths;
};

static inline struct row_groups groups_of(struct worker_context *ctx, struct table *table)
{
    return (struct row_groups){ctx, table, {.heap = ctx->heap}, {.heap = ctx->heap}};
}

// The row for a key, which is compared as bytes. A new one is all nulls. It holds until the next call, and is never
// null.
void *groups_row(struct row_groups *groups, struct bytes key, bool *is_new);
#define KEY_OF(array) ((struct bytes){(const char *)(array), sizeof(array)})

// The table's path of `parent` and then `text`. The text is read only if `name`, which stands for it, is new there.
uint32_t groups_path(struct row_groups *groups, uint32_t parent, uint32_t name, struct bytes text);
// By span of the track: for an op, the path of the ops down to it, without step markers. Null when the heap fails.
uint32_t *groups_op_paths(struct row_groups *groups, size_t track);

static inline int64_t path_cell(uint32_t path) { return path ? path : UNKNOWN; }

// Adds to a cell that may still be null. An amount that is null changes nothing.
static inline void cell_add(int64_t *cell, int64_t amount)
{
    if (amount != UNKNOWN)
        *cell = *cell == UNKNOWN ? amount : add_saturating(*cell, amount);
}

// The cell of a share that is given as a fraction of 1. Null for NaN.
static inline int64_t share_cell(double share) { return fabs(share) < 1e12 ? llround(share * 10000) : UNKNOWN; }
