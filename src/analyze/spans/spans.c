#include "analyze/spans/spans.h"

#include "analyze/spans/call_tree.h"

struct name_totals {
    int64_t calls, total_ns, self_ns;
    size_t open; // how many of the paths above the one in hand end in this name
};

// Goes through the tree depth first, to know which paths have their own name above them.
static void sum_by_name(struct heap *heap, const struct call_tree *tree, struct name_totals *totals)
{
    size_t count = pathtree_size(&tree->paths);
    uint32_t *first_child = HEAP_ARRAY(heap, uint32_t, 2 * count),
             *next_sibling = first_child ? first_child + count : NULL;
    for (uint32_t id = 1; first_child && id < count; id++) {
        uint32_t parent = pathtree_node(&tree->paths, id).parent;
        next_sibling[id] = first_child[parent];
        first_child[parent] = id;
    }
    for (uint32_t id = first_child ? first_child[0] : 0; id;) {
        const struct path_totals *path = &tree->totals.items[id];
        struct name_totals *name = &totals[pathtree_node(&tree->paths, id).name];
        name->calls += path->calls;
        accumulate(&name->self_ns, path->self_ns);
        accumulate(&name->total_ns, name->open++ ? 0 : path->total_ns);
        uint32_t next = first_child[id];
        for (; !next && id; id = pathtree_node(&tree->paths, id).parent) {
            totals[pathtree_node(&tree->paths, id).name].open--;
            next = next_sibling[id];
        }
        id = next;
    }
    heap_free(heap, first_child);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct call_tree *tree = context_call_tree(ctx);
    struct name_totals *totals = tree ? HEAP_ARRAY(ctx->heap, struct name_totals, strpool_size(&tree->names)) : NULL;
    if (!totals)
        return;
    sum_by_name(ctx->heap, tree, totals);
    table->distinct = true;
    for (uint32_t id = 0; id < strpool_size(&tree->names); id++) {
        if (!totals[id].calls && !totals[id].total_ns)
            continue;
        struct spans_row *row = table_add(table);
        row->name = table_intern(table, strpool_get(&tree->names, id));
        row->calls = totals[id].calls;
        row->total_ns = totals[id].total_ns;
        row->self_ns = totals[id].self_ns;
    }
    heap_free(ctx->heap, totals);
}

static const struct column columns[] = {SPANS_COLUMNS(COLUMN)};

const struct analysis spans_analysis = {
    .table = {"spans", "Time by name, for every span of any trace.",
              "Threads and streams are summed, so a figure can exceed the wall time.", TABLE_COLUMNS(columns),
              .largest_first = "self_ns", .when_empty = "spans, or each worker's totals of regions"},
    .digest = digest,
};
