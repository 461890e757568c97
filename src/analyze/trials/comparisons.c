// Each series is compared with its baseline by the Mann-Whitney test, Welch's test and a bootstrap of the ratio of
// medians. The verdict comes from the first, after Holm's correction for the number of rows.
#include "analyze/trials/comparisons.h"

// ---- `comparisons`

#define SIGNIFICANCE 0.05

void comparison_measure(struct table *table, struct comparisons_row *row, struct bootstrap *bootstrap,
                        const struct distribution *baseline, const struct distribution *subject)
{
    struct sorted_reals a = baseline->values, b = subject->values;
    struct ratio ratio = median_ratio(bootstrap, a, b);
    struct rank_test ranks = rank_test(bootstrap->heap, a, b);
    struct welch welch = welch_test(baseline, subject);
    row->ratio = real_cell(ratio.value);
    row->ratio_low = real_cell(ratio.low);
    row->ratio_high = real_cell(ratio.high);
    row->baseline_runs = (int64_t)a.count;
    row->runs = (int64_t)b.count;
    row->baseline_median = real_cell(baseline->median);
    row->median = real_cell(subject->median);
    row->shift = real_cell(median_shift(a, b));
    row->u = real_cell(ranks.u);
    row->p = real_cell(ranks.p);
    row->cliffs_delta = real_cell(ranks.delta);
    row->effect = table_intern_text(table, delta_word(ranks.delta));
    row->difference = real_cell(welch.difference);
    row->difference_low = real_cell(welch.low);
    row->difference_high = real_cell(welch.high);
    row->welch_t = real_cell(welch.t);
    row->welch_df = real_cell(welch.freedom);
    row->welch_p = real_cell(welch.p);
}

void comparisons_judge(struct table *table)
{
    double *adjusted = HEAP_ARRAY(table->heap, double, table->row_count), *p = adjusted;
    if (!adjusted)
        return;
    TABLE_EACH (const struct comparisons_row, row, table)
        *p++ = cell_real(row->p);
    holm_adjust(table->heap, p = adjusted, table->row_count);
    TABLE_EACH (struct comparisons_row, row, table) {
        bool differs = *p < SIGNIFICANCE;
        double least = rank_test_least_p((size_t)row->baseline_runs, (size_t)row->runs);
        row->p_adjusted = real_cell(*p++);
        row->verdict = table_intern_text(table, differs ? VERDICT_DIFFERS : VERDICT_NOT_SHOWN);
        bool rose = cell_real(row->cliffs_delta) > 0,
             wants_less = bytes_is(table_text(table, row->better), direction_word(DIRECTION_LOWER));
        if (differs && (wants_less || bytes_is(table_text(table, row->better), direction_word(DIRECTION_HIGHER))))
            row->outcome = table_intern_text(table, rose == wants_less ? OUTCOME_WORSE : "better");
        row->enough_runs = differs || least * (double)table->row_count < SIGNIFICANCE;
    }
    heap_free(table->heap, adjusted);
}

enum varied_factor { FACTOR_SUBJECT, FACTOR_BROWSER, FACTOR_DEVICE, FACTOR_COUNT };

static uint32_t level_of(const struct measurement *m, enum varied_factor factor)
{
    return factor == FACTOR_SUBJECT ? m->subject : factor == FACTOR_BROWSER ? m->browser : m->device;
}

struct baselines {
    struct worker_context *ctx;
    struct strpool keys;
    struct map numbers;
    VEC(const struct metric_series *) firsts;
};

// The first series that was offered under a key: the series' own, but with `level` for one factor.
static const struct metric_series *first_under(struct baselines *baselines, const struct metric_series *series,
                                               enum varied_factor factor, uint32_t level)
{
    const struct measurement *m = series->first;
    uint32_t key[] = {m->subject, m->browser, m->device, m->profiler, m->metric, factor};
    key[factor] = level;
    uint32_t id = strpool_intern(&baselines->keys, (struct bytes){(const char *)key, sizeof key});
    const struct metric_series **first = map_item(&baselines->numbers, id, &baselines->firsts, series);
    return first ? *first : series;
}

// Among series that differ in one factor alone, the first is the baseline of the others, unless the experiment names
// one. If that has no values, the first of those that name it takes its place, for those with the same parameters.
static const struct metric_series *baseline_of(struct baselines *baselines, const struct metric_series *series,
                                               enum varied_factor factor)
{
    const struct trial_subject *subject = trial_subject_of(baselines->ctx, series->first->subject);
    if (factor != FACTOR_SUBJECT || !subject->name)
        return first_under(baselines, series, factor, 0);
    if (!subject->baseline)
        return series;
    const struct metric_series *first = first_under(baselines, series, factor, subject->baseline);
    const struct trial_subject *other = trial_subject_of(baselines->ctx, first->first->subject);
    return other->name == subject->baseline || other->parameters == subject->parameters ? first : series;
}

static bool is_compared(const struct worker_context *ctx, const struct metric_series *series)
{
    return series->in_order.count && !bytes_is(worker_text(ctx->worker, series->first->profiler), TRIAL_CONDITIONS);
}

static void digest_comparisons(struct worker_context *ctx, struct table *table)
{
    static const char *const factor_names[FACTOR_COUNT] = {"subject", "browser", "device"};
    const struct trial_series *all = trial_series_of(ctx);
    if (!all)
        return;
    struct baselines baselines = {ctx, .keys.heap = ctx->heap, .numbers.heap = ctx->heap};
    struct bootstrap bootstrap = {.heap = ctx->heap};
    VEC_EACH (series, &all->list) {
        if (!is_compared(ctx, series))
            continue;
        first_under(&baselines, series, FACTOR_SUBJECT, series->first->subject);
        first_under(&baselines, series, FACTOR_SUBJECT, 0);
    }
    VEC_EACH (series, &all->list) {
        if (!is_compared(ctx, series))
            continue;
        for (enum varied_factor factor = 0; factor < FACTOR_COUNT; factor++) {
            const struct metric_series *baseline = baseline_of(&baselines, series, factor);
            if (baseline == series)
                continue;
            struct comparisons_row *row = table_add(table);
            SERIES_FILL(row, ctx, table, series->first);
            PARAMETERS_FILL(row, ctx, table, series->first);
            row->baseline = context_text(ctx, table, level_of(baseline->first, factor));
            row->varies = table_intern_text(table, factor_names[factor]);
            row->better = table_intern_text(table, direction_word(metric_direction(table_text(table, row->profiler),
                                                                                   table_text(table, row->metric))));
            comparison_measure(table, row, &bootstrap, &baseline->distribution, &series->distribution);
            break;
        }
    }
    comparisons_judge(table);
}

static const struct column comparisons_columns[] = {COMPARISONS_COLUMNS(COLUMN)};

const struct analysis comparisons_analysis = {
    .table = {"comparisons", "Whether each subject of an experiment differs from the baseline, for each metric.",
              .details = "`no difference shown` does not mean that two subjects are the same: more runs may reveal a "
                         "small difference. The profiler `conditions` is not compared.",
              TABLE_COLUMNS(comparisons_columns), .when_empty = "an experiment with two subjects or more"},
    .digest = digest_comparisons,
};

// ---- `causes`

static void digest_causes(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (cause, &ctx->worker->trials.causes) {
        struct causes_row *row = table_add(table);
        row->subject = context_text(ctx, table, cause->subject);
        row->baseline = context_text(ctx, table, cause->baseline);
        row->profiler = context_text(ctx, table, cause->profiler);
        row->kind = context_text(ctx, table, cause->kind);
        row->name = context_text(ctx, table, cause->name);
        row->baseline_ns = cause->baseline_ns;
        row->subject_ns = cause->subject_ns;
        row->change_ns = cause->subject_ns - cause->baseline_ns;
        row->noise_ns = cause->noise_ns;
    }
}

static const struct column causes_columns[] = {CAUSES_COLUMNS(COLUMN)};

const struct analysis causes_analysis = {
    .table = {"causes", "Where each subject of an experiment spends more or less time than the baseline.",
              TABLE_COLUMNS(causes_columns), .largest_first = "change_ns",
              .when_empty = "an experiment that ran to its end under the profiler `stacks` or `traces`"},
    .digest = digest_causes,
};
