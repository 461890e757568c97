#include "analyze/coupled/run_regions.h"

#include "analyze/coupled/run.h"

static void conclude(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    uint32_t *paths = coupled_run_of(ctx, &run) ? HEAP_ARRAY(ctx->heap, uint32_t, run.path_count) : NULL;
    for (uint32_t id = 1; paths && id < run.path_count; id++) {
        const struct coupled_path *path = &run.paths[id];
        if (!path->in_run && id != run.driver)
            continue;
        struct extreme figure = path->waiting ? path->least_self : path->most_self;
        struct run_regions_row *row = table_add(table);
        row->path = paths[id] = table_path(table, paths[path->parent], path->name);
        row->waiting = path->waiting;
        row->self_ns = figure.ns;
        row->share_pct = percent_cell(figure.ns, run.run_ns);
        row->pet = figure.pet;
        row->calls = figure.calls;
        row->mean_self_ns = (int64_t)(path->self_ns / path->pets);
        row->pet_count = path->pets;
    }
}

static const struct column columns[] = {RUN_REGIONS_COLUMNS(COLUMN)};

const struct analysis run_regions_analysis = {
    .table = {"run_regions", "The regions of a coupled model's run phase, with work told from waiting.",
              "A PET that is early waits, so a waiting region counts only for what even the last PET spends in it. "
              "From a summary file, self time is a path's greatest, least or mean total less that of its children.",
              TABLE_COLUMNS(columns), .largest_first = "self_ns", .when_empty = "an ESMF trace or profile"},
    .conclude = conclude,
    COUPLED_INPUTS,
};
