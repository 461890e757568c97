#include "analyze/tables/functions.h"

#include "analyze/parts/stack_tree.h"

struct function_sums {
    int64_t self, total;
    uint32_t open_count; // how often it is on the path to the node in hand
    bool sampled;
};

static void digest(struct study *study, struct table *table)
{
    const struct stack_tree *tree = study_stack_tree(study);
    const struct samples *samples = &study->worker->samples;
    size_t count = strpool_size(&study->worker->strings);
    struct function_sums *sums = tree ? HEAP_ARRAY(study->heap, struct function_sums, count) : NULL;
    if (!sums)
        return;
    for (struct stack_walk walk = {.tree = tree}; stack_walk_next(&walk);) {
        const struct stack_node *node = &tree->nodes.items[walk.at];
        struct function_sums *sum = &sums[node->name];
        if (walk.leaving) {
            sum->open_count--;
            continue;
        }
        sum->sampled = true;
        accumulate(&sum->self, node->self);
        accumulate(&sum->total, sum->open_count++ ? 0 : node->total);
    }
    int64_t unit = study_weight_unit(study, table);
    for (uint32_t name = 1; name < count; name++) {
        int64_t stated = name < samples->stackless_totals.count ? samples->stackless_totals.items[name] : 0;
        if (!sums[name].sampled && !stated)
            continue;
        struct functions_row *row = table_add(table);
        row->name = study_text(study, table, name);
        row->self = sums[name].self;
        row->total = stated ? stated : sums[name].total;
        row->unit = unit;
    }
    heap_free(study->heap, sums);
}

static const struct column columns[] = {FUNCTIONS_COLUMNS(COLUMN)};

// The shares have to wait until all workers are in.
static const struct analysis function_sums_analysis = {
    .table = {"function_sums", "The weights of `functions`.", TABLE_COLUMNS(columns)},
    .digest = digest,
    .across_workers = true,
    .internal = true,
};

int64_t functions_whole(const struct table *functions)
{
    int64_t whole = 0;
    TABLE_EACH (const struct functions_row, row, functions)
        accumulate(&whole, row->self);
    return whole;
}

static void conclude(const struct run_study *run, struct table *table)
{
    table_append(table, run->input(run, &function_sums_analysis, true), NULL);
    int64_t whole = functions_whole(table);
    TABLE_EACH (struct functions_row, row, table) {
        row->self_pct = percent_cell(row->self, whole);
        row->total_pct = percent_cell(row->total, whole);
    }
}

const struct analysis functions_analysis = {
    .table =
        {"functions", "Weight by function, in sampled stacks.",
         "It sums all of a run's threads, processes and files. A function that calls itself counts once in a stack.",
         TABLE_COLUMNS(columns), .largest_first = "self", .when_empty = "stack samples"},
    .conclude = conclude,
    .merged_inputs = (const struct analysis *const[]){&function_sums_analysis, NULL},
};
