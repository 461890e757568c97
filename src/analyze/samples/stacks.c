// `stacks` lists the stack tree's paths. `hot_path` merges the workers' trees without their light branches, and
// descends greedily to the heaviest child.
#include "analyze/samples/stacks.h"

#include "analyze/samples/functions.h"
#include "analyze/samples/stack_tree.h"

// ---- `stacks`

#define STACKS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "The functions from the root to the leaf, joined by `;`.") \
    X(self, COUNT, SUM, "The weight of the samples with exactly this stack.") \
    X(unit, TEXT, KEY, "The unit of the weights: samples, ns, bytes or count.")

struct stacks_row {
    STACKS_COLUMNS(ROW_FIELD)
};

static void digest_stacks(struct worker_context *ctx, struct table *table)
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

static const struct column stacks_columns[] = {STACKS_COLUMNS(COLUMN)};

const struct analysis stacks_analysis = {
    .table = {"stacks", "Samples, time or bytes by call stack, with a row for each distinct stack.",
              TABLE_COLUMNS(stacks_columns), .largest_first = "self", .when_empty = "stack samples"},
    .digest = digest_stacks,
    .across_workers = true,
};

// ---- `hot_path`

// A profile may have millions of stacks. A branch with less than one part in so many of its worker's weight is dropped.
enum { LIGHTEST_PART = 10000, LEAST_HOT_HUNDREDTHS_PCT = 100 };

static void digest_heavy(struct worker_context *ctx, struct table *table)
{
    const struct stack_tree *tree = ctx->worker->samples.stackless ? NULL : context_stack_tree(ctx);
    uint32_t *paths = tree ? HEAP_ARRAY(ctx->heap, uint32_t, tree->nodes.count) : NULL;
    if (!paths)
        return;
    const struct stack_node *nodes = tree->nodes.items;
    int64_t lightest = max_i64(nodes->total / LIGHTEST_PART, 1);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct stack_node *node = &nodes[i];
        if (node->total < lightest || (node->parent && !paths[node->parent]))
            continue;
        struct heavy_paths_row *row = table_add(table);
        row->path = paths[i] = table_path(table, paths[node->parent], worker_text(ctx->worker, node->name));
        row->name = context_text(ctx, table, node->name);
        row->caller = context_text(ctx, table, nodes[node->parent].name);
        row->self = node->self;
        row->total = node->total;
    }
    heap_free(ctx->heap, paths);
}

static const struct column heavy_columns[] = {HEAVY_PATHS_COLUMNS(COLUMN)};

const struct analysis heavy_paths_analysis = {
    .table = {"heavy_paths", "The heavy branches of the call tree.", TABLE_COLUMNS(heavy_columns),
              .largest_first = "total"},
    .digest = digest_heavy,
    .across_workers = true,
    .internal = true,
};

static void conclude_hot_path(const struct run_context *run, struct table *table)
{
    const struct table *heavy = run->input(run, &heavy_paths_analysis, true);
    const struct table *functions = run->input(run, &functions_analysis, false);
    size_t *heaviest_child = HEAP_ARRAY(run->heap, size_t, pathtree_size(&heavy->paths)); // by path: its row, from 1
    if (!heaviest_child || !functions->row_count)
        return;
    for (size_t i = heavy->row_count; i > 0; i--) {
        const struct heavy_paths_row *row = table_row(heavy, i - 1);
        if (!function_is_idle(table_text(heavy, row->name)))
            heaviest_child[pathtree_node(&heavy->paths, (uint32_t)row->path).parent] = i;
    }
    int64_t whole = functions_whole(functions), callers_self = 0;
    struct bytes unit = table_text(functions, ((const struct functions_row *)table_row(functions, 0))->unit);
    for (int64_t path = 0, depth = 1; heaviest_child[path]; depth++) {
        const struct heavy_paths_row *step = table_row(heavy, heaviest_child[path] - 1);
        if (step->total < callers_self || percent_cell(step->total, whole) < LEAST_HOT_HUNDREDTHS_PCT)
            break;
        struct hot_path_row *row = table_add(table);
        row->depth = depth;
        row->name = table_intern(table, table_text(heavy, step->name));
        row->self = callers_self = step->self;
        row->total = step->total;
        row->total_pct = percent_cell(step->total, whole);
        row->unit = table_intern(table, unit);
        path = step->path;
    }
}

static const struct column hot_path_columns[] = {HOT_PATH_COLUMNS(COLUMN)};

const struct analysis hot_path_analysis = {
    .table = {"hot_path", "The hottest call path in sampled stacks, from the root down.",
              "Each row is the heaviest callee of the row before, leaving out idle functions. The path ends where a "
              "function's self weight exceeds that callee's, or the callee has under 1% of the total. A worker that "
              "has under 0.01% of its weight on a path adds nothing to it.",
              TABLE_COLUMNS(hot_path_columns), .when_empty = "stack samples"},
    .conclude = conclude_hot_path,
    .inputs = (const struct analysis *const[]){&functions_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&heavy_paths_analysis, NULL},
};
