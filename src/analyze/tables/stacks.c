#include "analyze/tables/stacks.h"

#include "analyze/parts/stack_tree.h"

static void digest(struct study *study, struct table *table)
{
    const struct stack_tree *tree = study->worker->samples.stackless ? NULL : study_stack_tree(study);
    uint32_t *paths = tree ? HEAP_ARRAY(study->heap, uint32_t, tree->nodes.count) : NULL;
    if (!paths)
        return;
    int64_t unit = study_weight_unit(study, table);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        paths[i] = table_path(table, paths[node->parent], worker_text(study->worker, node->name));
        if (!node->self)
            continue;
        struct stacks_row *row = table_add(table);
        row->path = paths[i];
        row->self = node->self;
        row->unit = unit;
    }
    heap_free(study->heap, paths);
}

static const struct column columns[] = {STACKS_COLUMNS(COLUMN)};

const struct analysis stacks_analysis = {
    .table = {"stacks", "Weight by whole stack: a row for each that was sampled.", TABLE_COLUMNS(columns),
              .largest_first = "self", .when_empty = "stack samples"},
    .digest = digest,
    .across_workers = true,
};
