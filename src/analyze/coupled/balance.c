#include "analyze/coupled/balance.h"

#include "analyze/spans/call_tree.h"

static const struct column columns[] = {BALANCE_COLUMNS(COLUMN)};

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

static const struct analysis own = {.table = {"own_balance", "", TABLE_COLUMNS(columns)},
                                    .digest = digest_own,
                                    .across_workers = true,
                                    .internal = true};
static const struct analysis stated = {.table = {"stated_balance", "", TABLE_COLUMNS(columns)},
                                       .digest = digest_stated,
                                       .across_workers = true,
                                       .internal = true};

// A summary of the run is read only if it knows of workers that are missing, so its rows win.
static void conclude(const struct run_context *run, struct table *table)
{
    table_append(table, run->input(run, &stated, true), NULL);
    size_t stated_count = table->row_count, kept = stated_count;
    table_append(table, run->input(run, &own, true), NULL);
    for (size_t i = stated_count; i < table->row_count; i++) {
        const struct balance_row *row = table_row(table, i);
        if (row->path > (int64_t)stated_count) // paths are numbered as they first appear
            *(struct balance_row *)table_row(table, kept++) = *row;
    }
    table_truncate(table, kept);
}

const struct analysis balance_analysis = {
    .table = {"balance", "How evenly a run's workers spend time in each call path.", TABLE_COLUMNS(columns),
              .largest_first = "max_ns", .when_empty = "spans, or the totals of regions"},
    .conclude = conclude,
    .merged_inputs = (const struct analysis *const[]){&stated, &own, NULL},
};
