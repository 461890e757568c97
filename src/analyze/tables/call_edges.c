// Who calls whom, in sampled stacks.
#include "analyze/analysis.h"
#include "analyze/parts/stack_tree.h"

#define CALL_EDGES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(caller, TEXT, KEY, "The function that calls.") \
    X(callee, TEXT, KEY, "The function that it calls.") \
    X(self, COUNT, SUM, "The weight of the stacks that end in this call.") \
    X(total, COUNT, SUM, "The weight of the stacks that hold this call at least once.") \
    X(unit, TEXT, KEY, "What the weights count.")

struct call_edges_row {
    CALL_EDGES_COLUMNS(ROW_FIELD)
};

struct call_edge {
    uint32_t caller, callee; // names; a root has no caller
};

static void digest(struct study *study, struct table *table)
{
    const struct stack_tree *tree = study_stack_tree(study);
    uint32_t *keys = tree ? HEAP_ARRAY(study->heap, uint32_t, tree->nodes.count) : NULL;
    if (!keys)
        return;
    struct map numbers = {.heap = study->heap};
    VEC(struct call_edge) edges = {0};
    const struct stack_node *nodes = tree->nodes.items;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        struct call_edge edge = {nodes[nodes[i].parent].name, nodes[i].name};
        const struct call_edge *known = map_item(&numbers, map_pair(edge.caller, edge.callee), &edges, edge);
        if (!known)
            return;
        keys[i] = (uint32_t)(known - edges.items);
    }
    const struct weight_sums *sums = stack_tree_sums(study, tree, keys, edges.count);
    int64_t unit = study_weight_unit(study, table);
    for (size_t id = 0; sums && id < edges.count; id++) {
        if (!sums[id].sampled || !edges.items[id].caller)
            continue;
        struct call_edges_row *row = table_add(table);
        row->caller = study_text(study, table, edges.items[id].caller);
        row->callee = study_text(study, table, edges.items[id].callee);
        row->self = sums[id].self;
        row->total = sums[id].total;
        row->unit = unit;
    }
}

static const struct column columns[] = {CALL_EDGES_COLUMNS(COLUMN)};

const struct analysis call_edges_analysis = {
    .table = {"call_edges", "Who calls whom, in sampled stacks.", TABLE_COLUMNS(columns), .largest_first = "total",
              .when_empty = "stack samples with callers"},
    .digest = digest,
    .across_workers = true,
};
