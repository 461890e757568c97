#include "analyze/trials/trial_series.h"

#include "base/sort.h"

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

struct numbering {
    struct strpool series, arms, profilers, metrics;
    VEC(int64_t) first_run_ids; // by arm
};

// Numbers lists of ids from 1, in the order in which they are first met.
static uint32_t number_of(struct strpool *pool, const uint32_t *ids, size_t count)
{
    return strpool_intern(pool, (struct bytes){(const char *)ids, count * sizeof *ids});
}

static uint32_t arm_of(struct numbering *numbering, const struct measurement *m)
{
    return number_of(&numbering->arms, (uint32_t[]){m->device, m->subject, m->browser}, 3);
}

static uint32_t series_of(struct numbering *numbering, const struct measurement *m)
{
    return number_of(&numbering->series, (uint32_t[]){arm_of(numbering, m), m->profiler, m->metric}, 3);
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

static void gather(struct worker_context *ctx, struct numbering *numbering, struct trial_series *all)
{
    struct heap *heap = ctx->heap;
    VEC(const struct measurement *) ordered = {0}; // a spreadsheet may have sorted the rows
    VEC_EACH (m, &ctx->worker->trials.measurements)
        vec_push(heap, &ordered, m);
    vec_sort(heap, &ordered, was_earlier, NULL);
    VEC_EACH (each, &ordered) {
        const struct measurement *m = *each;
        uint32_t arm = arm_of(numbering, m), number = isnan(m->value) ? 0 : series_of(numbering, m);
        if (arm > numbering->first_run_ids.count)
            vec_push(heap, &numbering->first_run_ids, m->run_id);
        if (number > all->list.count)
            vec_push(heap, &all->list,
                     (struct metric_series){
                         .first = m,
                         .profiler_place = number_of(&numbering->profilers, &m->profiler, 1),
                         .metric_place = number_of(&numbering->metrics, (uint32_t[]){m->profiler, m->metric}, 2)});
        if (heap_failed(heap) || !numbering->first_run_ids.items)
            return;
        numbering->first_run_ids.items[arm - 1] = min_i64(numbering->first_run_ids.items[arm - 1], m->run_id);
        if (number && bytes_is_caseless(worker_text(ctx->worker, m->status), TRIAL_OK))
            vec_push(heap, &all->list.items[number - 1].in_order, m->value);
        else if (number)
            all->list.items[number - 1].failed_count++;
    }
}

static void build(struct worker_context *ctx, void *part)
{
    struct heap *heap = ctx->heap;
    struct trial_series *all = part;
    struct numbering numbering = {.series.heap = heap, .arms.heap = heap, .profilers.heap = heap, .metrics.heap = heap};
    gather(ctx, &numbering, all);
    VEC_EACH (series, &all->list) {
        size_t count = series->in_order.count;
        double *sorted = HEAP_ARRAY(heap, double, count);
        if (heap_failed(heap) || !numbering.first_run_ids.items)
            return;
        for (size_t i = 0; i < count; i++)
            sorted[i] = series->in_order.items[i];
        series->distribution = distribution_of(heap, reals_sort(heap, sorted, count));
        series->first_run_id = numbering.first_run_ids.items[arm_of(&numbering, series->first) - 1];
    }
    vec_sort(heap, &all->list, series_before, NULL);
    struct map places = {.heap = heap};
    for (size_t i = 0; i < all->list.count; i++)
        *map_at(&places, series_of(&numbering, all->list.items[i].first)) = i + 1;
    VEC_EACH (m, &ctx->worker->trials.measurements)
        vec_push(heap, &all->by_measurement, isnan(m->value) ? 0 : map_get(&places, series_of(&numbering, m)));
}

const struct trial_series *trial_series_of(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct trial_series), build};
    return ctx->worker->trials.measurements.count ? context_cached(ctx, &part) : NULL;
}
