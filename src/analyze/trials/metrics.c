#include "analyze/trials/metrics.h"

static void fill_figures(struct metrics_row *row, const struct metric_series *series, enum direction direction)
{
    const struct distribution *d = &series->distribution;
    row->runs = (int64_t)d->values.count;
    row->median = real_cell(d->median);
    row->mean = real_cell(d->mean);
    row->mean_low = real_cell(d->mean_low);
    row->mean_high = real_cell(d->mean_high);
    row->stddev = real_cell(sqrt(d->variance));
    row->min = real_cell(reals_quantile(d->values, 0));
    row->q25 = real_cell(reals_quantile(d->values, 0.25));
    row->q75 = real_cell(reals_quantile(d->values, 0.75));
    row->q95 = real_cell(reals_quantile(d->values, 0.95));
    row->max = real_cell(reals_quantile(d->values, 1));
    row->mad = real_cell(d->mad);
    row->failed = (int64_t)series->failed_count;
    row->outliers = (int64_t)d->outlier_count;
    double first = series->in_order.count ? series->in_order.items[0] : NAN;
    row->slow_first =
        (direction == DIRECTION_HIGHER ? first < d->median : first > d->median) && distribution_is_outlier(d, first);
    row->drift = real_cell(distribution_drift(d, series->in_order.items));
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct trial_series *all = trial_series_of(ctx);
    if (!all)
        return;
    VEC_EACH (series, &all->list) {
        struct metrics_row *row = table_add(table);
        SERIES_FILL(row, ctx, table, series->first);
        fill_figures(row, series, metric_direction(table_text(table, row->profiler), table_text(table, row->metric)));
    }
}

static const struct column columns[] = {METRICS_COLUMNS(COLUMN)};

const struct analysis metrics_analysis = {
    .table = {"metrics", "How each metric of an experiment is distributed over a subject's runs.",
              TABLE_COLUMNS(columns), .when_empty = EXPERIMENT_WHEN_EMPTY},
    .digest = digest,
};
