#include "analyze/spans/regions.h"

#include "analyze/spans/call_tree.h"

static void digest(struct worker_context *ctx, struct table *table)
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

static const struct column columns[] = {REGIONS_COLUMNS(COLUMN)};

const struct analysis regions_analysis = {
    .table = {"regions", "Time by call path.", TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "spans, or each worker's totals of regions"},
    .digest = digest,
};
