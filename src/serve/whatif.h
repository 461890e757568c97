// `whatif` for the page, on what the server kept of a run: no trace is read again.
#pragma once

#include "analyze/analysis.h"
#include "output/page/pack.h"

enum { GRAPH_TABLE_COUNT = 3 };

// The tables from which a run's models are built.
extern const struct analysis *const graph_analyses[GRAPH_TABLE_COUNT];

struct run_graphs {
    struct table tables[GRAPH_TABLE_COUNT];
    size_t worker_count;
    int64_t start_ns;
};

// Copies those tables to the heap, and returns about how many bytes they take there.
size_t run_graphs_keep(struct run_graphs *graphs, struct heap *heap, const struct table *const *tables);

// Packs the mean step before and after, what limits it then, and the sentences on how far to trust that.
MUST_USE struct error *pack_whatif(struct pack *pack, const struct run_graphs *graphs, const struct whatif *whatif,
                                   struct thread_pool *pool);
