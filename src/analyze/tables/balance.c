#include "analyze/tables/balance.h"

#include "analyze/parts/call_tree.h"

static void digest(struct study *study, struct table *table)
{
    size_t count;
    const struct path_totals *totals = call_tree_in_table(study, table, &count);
    int64_t worker = table_intern_text(table, study->identity.worker);
    for (uint32_t path = 1; path < count; path++) {
        struct balance_row *row = table_add(table);
        row->path = path;
        row->workers = 1;
        row->mean_ns = row->min_ns = row->max_ns = totals[path].total_ns;
        row->min_worker = row->max_worker = worker;
        row->cycle = max_i64(study->identity.cycle, 1);
    }
}

static const struct column columns[] = {BALANCE_COLUMNS(COLUMN)};

const struct analysis balance_analysis = {
    .table = {"balance", "How evenly a run's workers spend time in each call path.", TABLE_COLUMNS(columns),
              .largest_first = "max_ns", .when_empty = "spans"},
    .digest = digest,
    .across_workers = true,
};
