#include "analyze/trials/runs.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct trial_series *all = trial_series_of(ctx);
    for (size_t i = 0; all && i < all->by_measurement.count; i++) {
        const struct measurement *m = &ctx->worker->trials.measurements.items[i];
        size_t number = all->by_measurement.items[i];
        struct runs_row *row = table_add(table);
        row->run_id = m->run_id;
        row->position = m->position;
        row->repetition = m->repetition;
        row->status = context_text(ctx, table, m->status);
        SERIES_FILL(row, ctx, table, m);
        row->value = real_cell(m->value);
        if (number && bytes_is_caseless(worker_text(ctx->worker, m->status), TRIAL_OK))
            row->outlier = distribution_is_outlier(&all->list.items[number - 1].distribution, m->value);
    }
}

static const struct column columns[] = {RUNS_COLUMNS(COLUMN)};

const struct analysis runs_analysis = {
    .table = {"runs", "An experiment's values: a row for each of its runs and metrics.", TABLE_COLUMNS(columns),
              .when_empty = EXPERIMENT_WHEN_EMPTY},
    .digest = digest,
};
