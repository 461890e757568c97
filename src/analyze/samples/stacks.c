#include "analyze/samples/stacks.h"

#include "analyze/samples/stack_tree.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct stack_tree *tree = ctx->worker->samples.stackless ? NULL : context_stack_tree(ctx);
    uint32_t *paths = tree ? HEAP_ARRAY(ctx->heap, uint32_t, tree->nodes.count) : NULL;
    uint32_t *names = paths ? HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&ctx->worker->strings)) : NULL;
    if (!names)
        return;
    int64_t unit = context_weight_unit(ctx, table);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        if (!names[node->name])
            names[node->name] = table_path_name(table, worker_text(ctx->worker, node->name));
        paths[i] = pathtree_child(&table->paths, paths[node->parent], names[node->name]);
        if (!node->self)
            continue;
        struct stacks_row *row = table_add(table);
        row->path = paths[i];
        row->self = node->self;
        row->unit = unit;
    }
    table->distinct = pathtree_size(&table->paths) == tree->nodes.count;
    heap_free(ctx->heap, names);
    heap_free(ctx->heap, paths);
}

static const struct column columns[] = {STACKS_COLUMNS(COLUMN)};

const struct analysis stacks_analysis = {
    .table = {"stacks", "Weight by whole stack: a row for each that was sampled.", TABLE_COLUMNS(columns),
              .largest_first = "self", .when_empty = "stack samples"},
    .digest = digest,
    .across_workers = true,
};
