// Pairs the values of both experiments' `runs` tables by variant and metric, and gives each pair to the statistics
// behind the table `comparisons`.
#include "compare/experiments.h"

#include "analyze/trials/metrics.h"
#include "base/sort.h"

#include <fnmatch.h>

const struct request experiment_diff_request = {&runs_analysis, DELIVER_ROWS, 0};

void experiment_diff_init(struct experiment_diff *diff, struct heap *heap, struct metric_choice choice)
{
    *diff = (struct experiment_diff){heap, choice, .variant_keys.heap = heap, .series_keys.heap = heap};
}

static bool matches(struct heap *heap, struct texts patterns, const struct paired_series *series)
{
    const char *names[] = {series->metric, heap_format(heap, "%s/%s", series->profiler, series->metric)};
    for (size_t i = 0; i < patterns.count; i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (strcmp(patterns.items[i], names[j]) == 0 || fnmatch(patterns.items[i], names[j], 0) == 0)
                return true;
    return false;
}

const char *experiment_diff_unused_pattern(const struct experiment_diff *diff)
{
    const struct texts lists[] = {diff->choice.only, diff->choice.higher, diff->choice.lower};
    for (const struct texts *list = lists; list < lists + COUNT_OF(lists); list++) {
        for (size_t i = 0; i < list->count; i++) {
            bool is_used = false;
            VEC_EACH (series, &diff->series)
                is_used = is_used || matches(diff->heap, (struct texts){list->items + i, 1}, series);
            if (!is_used)
                return list->items[i];
        }
    }
    return NULL;
}

// Adds the texts of the cells to the key, and numbers it.
static uint32_t number_of(struct strpool *keys, struct buffer *key, const struct table *runs, const int64_t *cells,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add(key, table_text(runs, cells[i]));
        buffer_add_char(key, '\0');
    }
    return strpool_intern(keys, buffer_bytes(key));
}

static void add_variant(struct experiment_diff *diff, const struct table *runs, const struct runs_row *row)
{
    struct paired_variant variant = {heap_text(diff->heap, table_text(runs, row->device)),
                                     heap_text(diff->heap, table_text(runs, row->subject)),
                                     heap_text(diff->heap, table_text(runs, row->browser))};
    bool is_local = !*variant.device || strcmp(variant.device, "local") == 0;
    variant.name = heap_format(diff->heap, "%s%s%s%s%s", variant.subject, *variant.browser ? " in " : "",
                               variant.browser, is_local ? "" : " on ", is_local ? "" : variant.device);
    vec_push(diff->heap, &diff->variants, variant);
}

static void add_series(struct experiment_diff *diff, const struct table *runs, const struct runs_row *row,
                       size_t variant)
{
    struct heap *heap = diff->heap;
    struct bytes profiler = table_text(runs, row->profiler), metric = table_text(runs, row->metric);
    struct paired_series series = {heap_text(heap, profiler), heap_text(heap, metric), variant};
    series.is_chosen = !diff->choice.only.count || matches(heap, diff->choice.only, &series);
    bool higher = matches(heap, diff->choice.higher, &series), lower = matches(heap, diff->choice.lower, &series);
    series.direction = higher && lower ? DIRECTION_UNKNOWN
                       : higher        ? DIRECTION_HIGHER
                       : lower         ? DIRECTION_LOWER
                                       : metric_direction(profiler, metric);
    vec_push(heap, &diff->series, series);
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct experiment_diff *diff = context;
    const struct table *runs = result->tables[0];
    CLEANUP(buffer_deinit) struct buffer key = {.heap = diff->heap};
    struct strpool seen = {.heap = diff->heap};
    TABLE_EACH (const struct runs_row, row, runs) {
        key.count = 0;
        uint32_t variant =
            number_of(&diff->variant_keys, &key, runs, (int64_t[]){row->device, row->subject, row->browser}, 3);
        if (variant > diff->variants.count)
            add_variant(diff, runs, row);
        if (heap_failed(diff->heap))
            break;
        struct bytes status = table_text(runs, row->status);
        int64_t run[] = {row->worker, row->run_id, variant};
        size_t seen_count = seen.strings.count;
        if (strpool_intern(&seen, (struct bytes){(const char *)run, sizeof run}) > seen_count) {
            diff->variants.items[variant - 1].run_counts[diff->side]++;
            diff->variants.items[variant - 1].failed_counts[diff->side] += !trial_counts(status);
            diff->variants.items[variant - 1].nonzero_counts[diff->side] += bytes_is_caseless(status, TRIAL_NONZERO);
        }
        if (row->value == UNKNOWN || !trial_counts(status) ||
            bytes_is(table_text(runs, row->profiler), TRIAL_CONDITIONS))
            continue;
        uint32_t series = number_of(&diff->series_keys, &key, runs, (int64_t[]){row->profiler, row->metric}, 2);
        if (series > diff->series.count)
            add_series(diff, runs, row, variant - 1);
        if (heap_failed(diff->heap))
            break;
        vec_push(diff->heap, &diff->series.items[series - 1].values[diff->side], cell_real(row->value));
    }
    return heap_failed(diff->heap) ? error_no_memory() : NULL;
}

struct listener experiment_diff_listener(struct experiment_diff *diff, int side)
{
    diff->side = side;
    return (struct listener){.context = diff, .run_done = run_done};
}

// By what factor the median got worse; of a metric without a direction, by what factor it grew.
static double worse_by_factor(const struct paired_series *series)
{
    double ratio = series->sides[1].median / series->sides[0].median;
    return isnan(ratio) ? 1 : series->direction == DIRECTION_HIGHER ? 1 / ratio : ratio;
}

static bool got_worse_by_more(const void *a, const void *b, const void *context)
{
    (void)context;
    return worse_by_factor(*(const struct paired_series *const *)a) >
           worse_by_factor(*(const struct paired_series *const *)b);
}

void experiment_diff_compare(struct experiment_diff *diff, struct table *comparisons)
{
    struct heap *heap = diff->heap;
    struct bootstrap bootstrap = {.heap = heap};
    VEC(struct paired_series *) compared = {0};
    table_init(comparisons, &comparisons_analysis.table, heap);
    VEC_EACH (series, &diff->series) {
        for (int i = 0; series_is_paired(series) && i < 2; i++)
            series->sides[i] =
                distribution_of(heap, reals_sort(heap, series->values[i].items, series->values[i].count));
        if (series_is_paired(series) && series->is_chosen)
            vec_push(heap, &compared, series);
    }
    vec_sort(heap, &compared, got_worse_by_more, NULL);
    VEC_EACH (each, &compared) {
        const struct paired_series *series = *each;
        const struct paired_variant *variant = &diff->variants.items[series->variant];
        struct comparisons_row *row = table_add(comparisons);
        row->profiler = table_intern_text(comparisons, series->profiler);
        row->metric = table_intern_text(comparisons, series->metric);
        row->unit = table_intern_text(comparisons, metric_unit(bytes_of(series->metric)));
        row->device = table_intern_text(comparisons, variant->device);
        row->subject = table_intern_text(comparisons, variant->subject);
        row->browser = table_intern_text(comparisons, variant->browser);
        row->better = table_intern_text(comparisons, direction_word(series->direction));
        comparison_measure(comparisons, row, &bootstrap, &series->sides[0], &series->sides[1]);
    }
    comparisons_judge(comparisons);
    for (size_t i = 0; i < min_size(compared.count, comparisons->row_count); i++) {
        const struct comparisons_row *row = table_row(comparisons, i);
        compared.items[i]->differs = bytes_is(table_text(comparisons, row->verdict), VERDICT_DIFFERS);
        compared.items[i]->enough_runs = row->enough_runs == 1;
    }
}

#define EXPERIMENT_DIFF_COLUMNS(X) \
    X(name, TEXT, KEY, "The subject and the metric.") \
    SERIES_COLUMNS(X) \
    X(before, REAL, SAME, "The median before.") \
    X(after, REAL, SAME, "The median after.") \
    X(ratio, REAL, SAME, "The median after divided by the median before.") \
    X(ratio_low, REAL, SAME, "The lower end of its 95% interval.") \
    X(ratio_high, REAL, SAME, "Its upper end.") \
    X(p_adjusted, REAL, SAME, "As in `comparisons`.") \
    X(verdict, TEXT, SAME, "Likewise.") \
    X(enough_runs, FLAG, SAME, "Likewise.") \
    X(better, TEXT, SAME, "Likewise.") \
    X(outcome, TEXT, SAME, "Likewise.")

struct experiment_diff_row {
    EXPERIMENT_DIFF_COLUMNS(ROW_FIELD)
};

static const struct column columns[] = {EXPERIMENT_DIFF_COLUMNS(COLUMN)};
const struct table_decl experiment_diff_decl = {"diff", "What changed between two experiments.",
                                                TABLE_COLUMNS(columns)};

void experiment_diff_add_rows(const struct table *comparisons, struct table *rows)
{
#define COPY(field) table_intern(rows, table_text(comparisons, from->field))
    TABLE_EACH (const struct comparisons_row, from, comparisons) {
        const char *name = heap_format(rows->heap, "%s: %s", table_text(comparisons, from->subject).data,
                                       table_text(comparisons, from->metric).data);
        struct experiment_diff_row *row = table_add(rows);
        *row = (struct experiment_diff_row){.name = table_intern_text(rows, name),
                                            .before = from->baseline_median,
                                            .after = from->median,
                                            .ratio = from->ratio,
                                            .ratio_low = from->ratio_low,
                                            .ratio_high = from->ratio_high,
                                            .p_adjusted = from->p_adjusted,
                                            .enough_runs = from->enough_runs};
        row->profiler = COPY(profiler);
        row->metric = COPY(metric);
        row->unit = COPY(unit);
        row->device = COPY(device);
        row->subject = COPY(subject);
        row->browser = COPY(browser);
        row->verdict = COPY(verdict);
        row->better = COPY(better);
        row->outcome = COPY(outcome);
    }
#undef COPY
}
