// Who calls whom, in sampled stacks.
#include "analyze/analysis.h"
#include "analyze/samples/stack_tree.h"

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

// By node: the first one that is the same call. Nodes are taken caller by caller, so an array by callee can tell.
static uint32_t *first_calls(struct worker_context *ctx, const struct stack_tree *tree)
{
    size_t name_count = strpool_size(&ctx->worker->strings);
    uint32_t count = (uint32_t)tree->nodes.count;
    struct call {
        uint32_t node, callee;
    } *calls = HEAP_ARRAY(ctx->heap, struct call, count);
    uint32_t *firsts = HEAP_ARRAY(ctx->heap, uint32_t, count), *ends = HEAP_ARRAY(ctx->heap, uint32_t, name_count + 1);
    uint32_t *by_callee = HEAP_ARRAY(ctx->heap, uint32_t, name_count); // the place of the first call, from 1
    if (!calls || !firsts || !ends || !by_callee)
        return NULL;
    const struct stack_node *nodes = tree->nodes.items;
    for (uint32_t i = 1; i < count; i++)
        ends[nodes[nodes[i].parent].name + 1]++;
    for (size_t name = 1; name < name_count; name++)
        ends[name] += ends[name - 1];
    for (uint32_t i = 1; i < count; i++)
        calls[ends[nodes[nodes[i].parent].name]++] = (struct call){i, nodes[i].name};
    for (uint32_t caller = 0, i = 0; caller < name_count; caller++) {
        for (uint32_t start = i; i < ends[caller]; i++) {
            uint32_t *first = &by_callee[calls[i].callee];
            *first = *first > start ? *first : i + 1;
            firsts[calls[i].node] = calls[*first - 1].node;
        }
    }
    heap_free(ctx->heap, by_callee);
    heap_free(ctx->heap, ends);
    heap_free(ctx->heap, calls);
    return firsts;
}

static int64_t name_cell(struct worker_context *ctx, struct table *table, int64_t *cells, uint32_t name)
{
    return cells[name] = cells[name] ? cells[name] : context_text(ctx, table, name);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct stack_tree *tree = context_stack_tree(ctx);
    uint32_t *keys = tree ? first_calls(ctx, tree) : NULL;
    int64_t *cells = keys ? HEAP_ARRAY(ctx->heap, int64_t, strpool_size(&ctx->worker->strings)) : NULL;
    if (!cells)
        return;
    struct weight_sums *sums = stack_tree_sums(ctx, tree, keys, tree->nodes.count);
    const struct stack_node *nodes = tree->nodes.items;
    int64_t unit = context_weight_unit(ctx, table);
    table->distinct = true;
    for (size_t i = 1; sums && i < tree->nodes.count; i++) {
        if (!sums[i].sampled || !nodes[nodes[i].parent].name)
            continue;
        struct call_edges_row *row = table_add(table);
        row->caller = name_cell(ctx, table, cells, nodes[nodes[i].parent].name);
        row->callee = name_cell(ctx, table, cells, nodes[i].name);
        row->self = sums[i].self;
        row->total = sums[i].total;
        row->unit = unit;
    }
    heap_free(ctx->heap, sums);
    heap_free(ctx->heap, cells);
    heap_free(ctx->heap, keys);
}

static const struct column columns[] = {CALL_EDGES_COLUMNS(COLUMN)};

const struct analysis call_edges_analysis = {
    .table = {"call_edges", "Who calls whom, in sampled stacks.", TABLE_COLUMNS(columns), .largest_first = "total",
              .when_empty = "stack samples with callers"},
    .digest = digest,
    .across_workers = true,
};
