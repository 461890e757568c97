// All three tables are sums over each worker's call tree.
#include "analyze/spans/spans.h"

#include "analyze/spans/call_tree.h"

// ---- `spans`

struct span_name_totals {
    int64_t calls, total_ns, self_ns;
    size_t open; // how many of the paths above the one in hand end in this name
};

// Goes through the tree depth first. A path with its own name above it is a recursive call, and adds to no total.
static void sum_by_name(struct heap *heap, const struct call_tree *tree, struct span_name_totals *totals)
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
        struct span_name_totals *name = &totals[pathtree_node(&tree->paths, id).name];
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

static void digest_spans(struct worker_context *ctx, struct table *table)
{
    const struct call_tree *tree = context_call_tree(ctx);
    struct span_name_totals *totals =
        tree ? HEAP_ARRAY(ctx->heap, struct span_name_totals, strpool_size(&tree->names)) : NULL;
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

static const struct column spans_columns[] = {SPANS_COLUMNS(COLUMN)};

const struct analysis spans_analysis = {
    .table = {"spans", "Time by name, for every span of any trace.",
              "Threads and streams are summed, so a figure can exceed the wall time.", TABLE_COLUMNS(spans_columns),
              .largest_first = "self_ns",
              .when_empty = "spans (timed events), or a profile with each worker's time by region"},
    .digest = digest_spans,
};

// ---- `regions`

static void digest_regions(struct worker_context *ctx, struct table *table)
{
    size_t count;
    const struct path_totals *totals = call_tree_in_table(ctx, table, &count);
    table->distinct = true;
    for (uint32_t path = 1; path < count; path++) {
        struct regions_row *row = table_add(table);
        row->path = path;
        row->calls = totals[path].calls;
        row->total_ns = totals[path].total_ns;
        row->self_ns = totals[path].self_ns;
        row->min_ns = totals[path].min_ns;
        row->max_ns = totals[path].max_ns;
    }
}

static const struct column regions_columns[] = {REGIONS_COLUMNS(COLUMN)};

const struct analysis regions_analysis = {
    .table = {"regions", "Time by call path.", TABLE_COLUMNS(regions_columns), .largest_first = "total_ns",
              .when_empty = "spans (timed events), or a profile with each worker's time by region"},
    .digest = digest_regions,
};

// ---- `balance`

static const struct column balance_columns[] = {BALANCE_COLUMNS(COLUMN)};

// Each worker adds its own totals, and merging the rows gives the mean and the extremes.
static void digest_own(struct worker_context *ctx, struct table *table)
{
    size_t count;
    const struct path_totals *totals = call_tree_in_table(ctx, table, &count);
    int64_t worker = table_intern_text(table, ctx->identity.worker);
    table->distinct = true;
    for (uint32_t path = 1; path < count; path++) {
        struct balance_row *row = table_add(table);
        row->path = path;
        row->workers = 1;
        row->mean_ns = row->min_ns = row->max_ns = totals[path].total_ns;
        row->min_worker = row->max_worker = worker;
        row->cycle = max_i64(ctx->identity.cycle, 1);
    }
}

static int64_t rank_name(struct table *table, int64_t rank)
{
    CLEANUP(buffer_deinit) struct buffer name = {.heap = table->heap};
    buffer_add_integer(&name, rank);
    return table_intern(table, buffer_bytes(&name));
}

// A summary of the run states the mean and the extremes itself.
static void digest_stated(struct worker_context *ctx, struct table *table)
{
    size_t count;
    const struct path_spread *spreads = spreads_in_table(ctx, table, &count);
    for (uint32_t path = 1; path < count; path++) {
        struct balance_row *row = table_add(table);
        row->path = path;
        row->workers = spreads[path].ranks;
        row->mean_ns = spreads[path].mean_ns;
        row->min_ns = spreads[path].min_ns;
        row->min_worker = rank_name(table, spreads[path].min_rank);
        row->max_ns = spreads[path].max_ns;
        row->max_worker = rank_name(table, spreads[path].max_rank);
        row->cycle = 1;
    }
}

static const struct analysis own_balance = {.table = {"own_balance", "", TABLE_COLUMNS(balance_columns)},
                                            .digest = digest_own,
                                            .across_workers = true,
                                            .internal = true};
static const struct analysis stated_balance = {.table = {"stated_balance", "", TABLE_COLUMNS(balance_columns)},
                                               .digest = digest_stated,
                                               .across_workers = true,
                                               .internal = true};

// A summary of the run is read only if it knows of workers that are missing, so its rows win.
static void conclude_balance(const struct run_context *run, struct table *table)
{
    table_append(table, run->input(run, &stated_balance, true), NULL);
    size_t stated_count = table->row_count, kept = stated_count;
    table_append(table, run->input(run, &own_balance, true), NULL);
    for (size_t i = stated_count; i < table->row_count; i++) {
        const struct balance_row *row = table_row(table, i);
        if (row->path > (int64_t)stated_count) // paths are numbered as they first appear
            *(struct balance_row *)table_row(table, kept++) = *row;
    }
    table_truncate(table, kept);
}

const struct analysis balance_analysis = {
    .table = {"balance", "How the time in each call path varies across workers.", TABLE_COLUMNS(balance_columns),
              .largest_first = "max_ns", .when_empty = "spans (timed events), or a profile with the time by region"},
    .conclude = conclude_balance,
    .merged_inputs = (const struct analysis *const[]){&stated_balance, &own_balance, NULL},
};
