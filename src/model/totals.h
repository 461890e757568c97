// Time by call path, for formats that state it. Where a worker has such totals they are its call tree: its spans, if
// it has any, are the same calls one by one, and are never added to them.
#pragma once

#include "base/arith.h"
#include "base/pathtree.h"

struct path_totals {
    int64_t calls, total_ns, self_ns, min_ns, max_ns;
};

static inline void path_totals_add(struct path_totals *sum, struct path_totals more)
{
    sum->min_ns = sum->calls ? min_i64(sum->min_ns, more.min_ns) : more.min_ns;
    sum->max_ns = max_i64(sum->max_ns, more.max_ns);
    accumulate(&sum->calls, more.calls);
    accumulate(&sum->total_ns, more.total_ns);
    accumulate(&sum->self_ns, more.self_ns);
}

// How a path's total varies over the ranks of a run, as a file that sums up the whole run states it.
struct path_spread {
    int64_t ranks, mean_ns, min_ns, min_rank, max_ns, max_rank;
    int64_t calls; // on each rank; UNKNOWN if they differ
};

// One of the two lists has an item for each id of `paths`, 0 included, and the other is empty.
struct totals {
    struct pathtree paths; // named by the worker's strings
    VEC(struct path_totals) own;
    VEC(struct path_spread) spreads;
    bool partial; // calls are missing, or some durations were lost
};

static inline bool totals_exist(const struct totals *totals) { return totals->paths.nodes.count; }
