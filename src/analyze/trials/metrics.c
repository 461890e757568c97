// Measurements are taken in the order in which they were made, and numbered by interning their keys. The statistics
// come from stats/distribution.h.
#include "analyze/trials/metrics.h"

#include "base/sort.h"

// ---- Series

const char *metric_unit(struct bytes metric)
{
    static const char *const units[][2] = {
        {"_ns", "ns"}, {"_ms", "ms"}, {"_s", "s"},     {"_bytes", "bytes"}, {"_kb", "KiB"},  {"_pct", "%"},
        {"_j", "J"},   {"_w", "W"},   {"_mah", "mAh"}, {"_mv", "mV"},       {"_uah", "uAh"}, {"_celsius", "C"},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (bytes_ends(metric, units[i][0]))
            return metric_is_rate(metric) ? NULL : units[i][1];
    return NULL;
}

// A variant is a subject on one device and in one browser.
struct series_ids {
    struct strpool series, variants, profilers, metrics;
    VEC(int64_t) first_run_ids; // by variant
};

// Numbers lists of ids from 1, in the order in which they are first met.
static uint32_t number_of(struct strpool *pool, const uint32_t *key, size_t count)
{
    return strpool_intern(pool, (struct bytes){(const char *)key, count * sizeof *key});
}

static uint32_t variant_of(struct series_ids *ids, const struct measurement *m)
{
    return number_of(&ids->variants, (uint32_t[]){m->device, m->subject, m->browser}, 3);
}

static uint32_t series_of(struct series_ids *ids, const struct measurement *m)
{
    return number_of(&ids->series, (uint32_t[]){variant_of(ids, m), m->profiler, m->metric}, 3);
}

static bool series_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct metric_series *a = left, *b = right;
    if (a->profiler_place != b->profiler_place)
        return a->profiler_place < b->profiler_place;
    return a->metric_place != b->metric_place ? a->metric_place < b->metric_place : a->first_run_id < b->first_run_id;
}

static bool was_earlier(const void *a, const void *b, const void *context)
{
    (void)context;
    return (*(const struct measurement *const *)a)->position < (*(const struct measurement *const *)b)->position;
}

static void gather(struct worker_context *ctx, struct series_ids *ids, struct trial_series *all)
{
    struct heap *heap = ctx->heap;
    VEC(const struct measurement *) ordered = {0}; // a spreadsheet may have sorted the rows
    VEC_EACH (m, &ctx->worker->trials.measurements)
        vec_push(heap, &ordered, m);
    vec_sort(heap, &ordered, was_earlier, NULL);
    VEC_EACH (each, &ordered) {
        const struct measurement *m = *each;
        uint32_t variant = variant_of(ids, m), number = isnan(m->value) ? 0 : series_of(ids, m);
        if (variant > ids->first_run_ids.count)
            vec_push(heap, &ids->first_run_ids, m->run_id);
        if (number > all->list.count)
            vec_push(heap, &all->list,
                     (struct metric_series){.first = m,
                                            .profiler_place = number_of(&ids->profilers, &m->profiler, 1),
                                            .metric_place =
                                                number_of(&ids->metrics, (uint32_t[]){m->profiler, m->metric}, 2)});
        if (heap_failed(heap) || !ids->first_run_ids.items)
            return;
        ids->first_run_ids.items[variant - 1] = min_i64(ids->first_run_ids.items[variant - 1], m->run_id);
        if (!number)
            continue;
        struct metric_series *series = &all->list.items[number - 1];
        struct bytes status = worker_text(ctx->worker, m->status);
        if (trial_counts(status))
            vec_push(heap, &series->in_order, m->value);
        series->failed_count += !trial_counts(status);
        series->nonzero_count += bytes_is_caseless(status, TRIAL_NONZERO);
    }
}

static void build_series(struct worker_context *ctx, void *value)
{
    struct heap *heap = ctx->heap;
    struct trial_series *all = value;
    struct series_ids ids = {.series.heap = heap, .variants.heap = heap, .profilers.heap = heap, .metrics.heap = heap};
    gather(ctx, &ids, all);
    all->subjects.heap = heap;
    for (size_t i = 0; i < ctx->worker->trials.subjects.count; i++)
        *map_at(&all->subjects, ctx->worker->trials.subjects.items[i].name) = i + 1;
    VEC_EACH (series, &all->list) {
        size_t count = series->in_order.count;
        double *sorted = HEAP_ARRAY(heap, double, count);
        if (heap_failed(heap) || !ids.first_run_ids.items)
            return;
        for (size_t i = 0; i < count; i++)
            sorted[i] = series->in_order.items[i];
        series->distribution = distribution_of(heap, reals_sort(heap, sorted, count));
        series->first_run_id = ids.first_run_ids.items[variant_of(&ids, series->first) - 1];
    }
    vec_sort(heap, &all->list, series_before, NULL);
    struct map places = {.heap = heap};
    for (size_t i = 0; i < all->list.count; i++)
        *map_at(&places, series_of(&ids, all->list.items[i].first)) = i + 1;
    VEC_EACH (m, &ctx->worker->trials.measurements)
        vec_push(heap, &all->by_measurement, isnan(m->value) ? 0 : map_get(&places, series_of(&ids, m)));
}

const struct trial_series *trial_series_of(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct trial_series), build_series};
    return ctx->worker->trials.measurements.count ? context_cached(ctx, &key) : NULL;
}

const struct trial_subject *trial_subject_of(struct worker_context *ctx, uint32_t name)
{
    static const struct trial_subject undescribed = {0};
    const struct trial_series *all = trial_series_of(ctx);
    uint64_t number = all ? map_get(&all->subjects, name) : 0;
    return number ? &ctx->worker->trials.subjects.items[number - 1] : &undescribed;
}

// ---- `runs`

static void digest_runs(struct worker_context *ctx, struct table *table)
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
        PARAMETERS_FILL(row, ctx, table, m);
        row->value = real_cell(m->value);
        if (number && trial_counts(worker_text(ctx->worker, m->status)))
            row->outlier = distribution_is_outlier(&all->list.items[number - 1].distribution, m->value);
    }
}

static const struct column runs_columns[] = {RUNS_COLUMNS(COLUMN)};

const struct analysis runs_analysis = {
    .table = {"runs", "An experiment's measurements: a row for each metric of each run.", TABLE_COLUMNS(runs_columns),
              .when_empty = EXPERIMENT_WHEN_EMPTY},
    .digest = digest_runs,
};

// ---- `metrics`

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
    row->nonzero = (int64_t)series->nonzero_count;
    row->outliers = (int64_t)d->outlier_count;
    double first = series->in_order.count ? series->in_order.items[0] : NAN;
    row->slow_first =
        (direction == DIRECTION_HIGHER ? first < d->median : first > d->median) && distribution_is_outlier(d, first);
    row->drift = real_cell(distribution_drift(d, series->in_order.items));
}

static void digest_metrics(struct worker_context *ctx, struct table *table)
{
    const struct trial_series *all = trial_series_of(ctx);
    if (!all)
        return;
    VEC_EACH (series, &all->list) {
        struct metrics_row *row = table_add(table);
        SERIES_FILL(row, ctx, table, series->first);
        PARAMETERS_FILL(row, ctx, table, series->first);
        fill_figures(row, series, metric_direction(table_text(table, row->profiler), table_text(table, row->metric)));
    }
}

static const struct column metrics_columns[] = {METRICS_COLUMNS(COLUMN)};

const struct analysis metrics_analysis = {
    .table = {"metrics", "How each metric of an experiment is distributed over a subject's runs.",
              TABLE_COLUMNS(metrics_columns), .when_empty = EXPERIMENT_WHEN_EMPTY},
    .digest = digest_metrics,
};
