#include "compare/coupled_measures.h"

#include "analyze/coupled/run_regions.h"
#include "analyze/coupled/stages.h"

static void conclude(const struct run_context *run, struct table *table)
{
    const struct table *stages = run->input(run, &stages_analysis, false);
    const struct table *regions = run->input(run, &run_regions_analysis, false);
    if (!stages->row_count)
        return;
    struct measures_row *whole = table_add(table);
    whole->time_ns = ((const struct stages_row *)table_row(stages, 0))->total_ns;
    CLEANUP(buffer_deinit) struct buffer path = {.heap = run->heap};
    TABLE_EACH (const struct run_regions_row, region, regions) {
        path.count = 0;
        table_write_text(regions, COLUMN_PATH, region->path, &path);
        struct measures_row *row = table_add(table);
        row->table = table_intern_text(table, "regions");
        row->name = table_intern(table, buffer_bytes(&path));
        row->time_ns = region->self_ns;
        row->calls = region->calls == UNKNOWN ? UNKNOWN : real_cell((double)region->calls);
        row->waiting = region->waiting;
    }
}

const struct analysis region_measures_analysis = {
    .table = {"region_measures", "Regions, for `diff`.", TABLE_COLUMNS(measures_columns)},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&stages_analysis, &run_regions_analysis, NULL},
    .internal = true,
};
