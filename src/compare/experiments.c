#include "compare/experiments.h"

#include "analyze/tables/runs.h"

enum { PROFILER, METRIC, UNIT, DEVICE, SUBJECT, BROWSER, NAME_COUNT };

struct paired_series {
    const char *names[NAME_COUNT];
    VEC(double) values[2];
};

const struct request experiment_diff_request = {&runs_analysis, DELIVER_ROWS, 0};

static struct paired_series *series_of(struct experiment_diff *diff, const struct table *runs,
                                       const struct runs_row *row, struct buffer *key)
{
    int64_t cells[NAME_COUNT] = {row->profiler, row->metric, row->unit, row->device, row->subject, row->browser};
    key->count = 0;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        buffer_add(key, table_text(runs, cells[i]));
        buffer_add_char(key, '\0');
    }
    uint32_t id = strpool_intern(&diff->keys, buffer_bytes(key));
    if (id > diff->series.count && !heap_failed(diff->keys.heap)) {
        struct paired_series series = {.names = {strpool_get(&diff->keys, id).data}};
        for (size_t i = 1; i < NAME_COUNT; i++)
            series.names[i] = series.names[i - 1] + strlen(series.names[i - 1]) + 1;
        vec_push(diff->keys.heap, &diff->series, series);
    }
    return heap_failed(diff->keys.heap) ? NULL : &diff->series.items[id - 1];
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct experiment_diff *diff = context;
    const struct table *runs = result->tables[0];
    CLEANUP(buffer_deinit) struct buffer key = {.heap = diff->keys.heap};
    diff->tried.heap = diff->keys.heap;
    TABLE_EACH (const struct runs_row, row, runs) {
        if (diff->side)
            strpool_intern(&diff->tried, table_text(runs, row->subject));
        if (row->value == UNKNOWN || !bytes_is_caseless(table_text(runs, row->status), TRIAL_OK) ||
            bytes_is(table_text(runs, row->profiler), TRIAL_CONDITIONS))
            continue;
        struct paired_series *series = series_of(diff, runs, row, &key);
        if (!series || !vec_push(diff->keys.heap, &series->values[diff->side], cell_real(row->value)))
            return error_no_memory();
    }
    return NULL;
}

struct listener experiment_diff_listener(struct experiment_diff *diff, int side)
{
    diff->side = side;
    return (struct listener){.context = diff, .run_done = run_done};
}

size_t experiment_diff_compare(struct experiment_diff *diff, struct table *comparisons)
{
    struct heap *heap = diff->keys.heap;
    struct bootstrap bootstrap = {.heap = heap};
    table_init(comparisons, &comparisons_analysis.table, heap);
    VEC_EACH (series, &diff->series) {
        if (!series->values[0].count || !series->values[1].count)
            continue;
        struct distribution sides[2];
        for (int i = 0; i < 2; i++)
            sides[i] = distribution_of(heap, reals_sort(heap, series->values[i].items, series->values[i].count));
        struct comparisons_row *row = table_add(comparisons);
        int64_t *cells[NAME_COUNT] = {&row->profiler, &row->metric,  &row->unit,
                                      &row->device,   &row->subject, &row->browser};
        for (size_t i = 0; i < NAME_COUNT; i++)
            *cells[i] = table_intern_text(comparisons, series->names[i]);
        comparison_measure(comparisons, row, &bootstrap, &sides[0], &sides[1]);
    }
    comparisons_judge(comparisons);
    table_sort(comparisons, &(struct sort_key){table_decl_find(comparisons->decl, BYTES("ratio")), true}, 1);
    return diff->series.count - comparisons->row_count;
}

#define EXPERIMENT_DIFF_COLUMNS(X) \
    X(name, TEXT, KEY, "The subject and the metric.") \
    SERIES_COLUMNS(X) \
    X(before, REAL, SAME, "The median before.") \
    X(after, REAL, SAME, "The median after.") \
    X(ratio, REAL, SAME, "After over before.") \
    X(ratio_low, REAL, SAME, "The lower end of its 95% interval.") \
    X(ratio_high, REAL, SAME, "Its upper end.") \
    X(p_adjusted, REAL, SAME, "As in `comparisons`.") \
    X(verdict, TEXT, SAME, "Likewise.") \
    X(enough_runs, FLAG, SAME, "Likewise.")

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
    }
#undef COPY
}

const char *experiment_diff_missing_subject(const struct experiment_diff *diff)
{
    struct strpool measured = {.heap = diff->keys.heap};
    VEC_EACH (series, &diff->series)
        if (series->values[1].count)
            strpool_intern(&measured, bytes_of(series->names[SUBJECT]));
    VEC_EACH (subject, &diff->tried.strings)
        if (!strpool_find(&measured, *subject))
            return subject->data;
    return NULL;
}
