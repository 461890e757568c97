// A gate trips when a figure grew by more than both the threshold and the baseline's noise. Where the data could hide
// such a growth, it fails rather than passes.
#include "compare/gate.h"

#include "analyze/samples/functions.h"

// ---- Traces and profiles

static bool exceeds(const struct movement *m, double threshold)
{
    return movement_change(m) > threshold && !(movement_change(m) <= m->baseline_noise);
}

static bool exceeds_pct(const struct movement *m, double threshold_pct)
{
    return exceeds(m, m->before * threshold_pct / 100);
}

// A function that only one side has may be a new name for an old caller, so its callees do not count.
static struct gate_result judge_shares(const struct diff *diff, double threshold_points)
{
    VEC_EACH (change, &diff->changes)
        if (exceeds(&change->self_pct, threshold_points) && !function_is_idle(change->name))
            return (struct gate_result){GATE_SELF_SHARE_GREW, change, &change->self_pct};
    VEC_EACH (change, &diff->changes)
        if (change->total.before > 0 && exceeds(&change->total_pct, threshold_points) &&
            diff->after.idle <= diff->before.idle)
            return (struct gate_result){GATE_TOTAL_SHARE_GREW, change, &change->total_pct};
    return (struct gate_result){GATE_PASSES};
}

// The weight of the samples that were lost; NaN if some were, and their weight is not known.
static double lost_weight(const struct diff_count *count)
{
    double lost = count->side->profiles.lost;
    return !lost ? 0 : strcmp(count->side->unit, "samples") == 0 ? lost * count->scale : NAN;
}

static bool losses_could_decide(const struct diff *diff, double threshold_pct)
{
    double lost_before = lost_weight(&diff->before), lost_after = lost_weight(&diff->after);
    struct movement best = diff->whole.figure, worst = best;
    if (diff->shares) // all that were lost could be of one function
        return !(100 * (lost_before / best.before + lost_after / best.after) <= threshold_pct);
    best.before += lost_before;
    worst.after += lost_after;
    return isnan(lost_before + lost_after) || exceeds_pct(&best, threshold_pct) != exceeds_pct(&worst, threshold_pct);
}

struct error *gate_judge(const struct diff *diff, double threshold_pct, bool steps_alone, struct gate_result *result)
{
    const struct movement *whole = &diff->whole.figure;
    *result = (struct gate_result){GATE_PASSES};
    if (!(whole->before > 0 && whole->after > 0))
        return error_new("--fail-above has nothing to compare: one of the sides took no time");
    if (diff->kind == DIFF_FUNCTIONS && losses_could_decide(diff, threshold_pct))
        return error_new("--fail-above cannot judge, as the recorder lost enough samples to change the outcome");
    if (diff->shares)
        *result = judge_shares(diff, threshold_pct);
    else if (exceeds_pct(whole, threshold_pct))
        *result = (struct gate_result){GATE_WHOLE_GREW, NULL, whole};
    else if (diff->has_cycle && !steps_alone && exceeds_pct(&diff->cycle, threshold_pct))
        *result = (struct gate_result){GATE_CYCLE_GREW, NULL, &diff->cycle};
    else if (movement_change(whole) > whole->before * threshold_pct / 100)
        *result = (struct gate_result){GATE_PASSES_AS_NOISE, NULL, whole};
    return NULL;
}

// ---- Experiments

enum { STANDARD_ERRORS_OF_NOISE = 3, FEWEST_RUNS_FOR_NOISE = 3 };

static bool is_of_time_profiler(const struct paired_series *series, const char *metric)
{
    return strcmp(series->profiler, "time") == 0 && strcmp(series->metric, metric) == 0;
}

static bool is_cpu_time(const struct paired_series *series)
{
    return is_of_time_profiler(series, "user_ns") || is_of_time_profiler(series, "system_ns");
}

// The kernel divides CPU time between user and system roughly, and a fix may move work from one to the other.
static bool cpu_time_grew(const struct experiment_diff *diff, size_t variant, double threshold_pct)
{
    double sums[2] = {0};
    VEC_EACH (series, &diff->series)
        for (int i = 0; series->variant == variant && is_cpu_time(series) && series_is_paired(series) && i < 2; i++)
            sums[i] += series->sides[i].mean;
    return sums[1] - sums[0] > sums[0] * threshold_pct / 100;
}

// In what follows, `sign` is 1 to ask about a rise, and -1 about a fall.
static bool median_moved(const struct paired_series *series, int sign, double threshold_pct)
{
    double before = series->sides[0].median;
    return sign * (series->sides[1].median - before) > fabs(before) * threshold_pct / 100;
}

// A rank test misses a stall in some of the runs, and a change that also widens the spread. So the mean is compared
// with the baseline's noise too, without the one worst run, which the machine may have spoilt.
static bool mean_moved(const struct paired_series *series, int sign, double threshold_pct)
{
    const struct distribution *before = &series->sides[0], *after = &series->sides[1];
    double before_count = (double)before->values.count, count = (double)after->values.count - 1;
    if (before_count < FEWEST_RUNS_FOR_NOISE || count < FEWEST_RUNS_FOR_NOISE)
        return false;
    double mean = (after->mean * (count + 1) - reals_quantile(after->values, sign > 0)) / count;
    double noise = STANDARD_ERRORS_OF_NOISE * sqrt(before->variance / before_count + before->variance / count);
    double rounding = fabs(before->mean) * 1e-9;
    return sign * (mean - before->mean) > fmax(fabs(before->mean) * threshold_pct / 100, noise) + rounding;
}

static const char *name_of(const struct experiment_diff *diff, const struct paired_series *series)
{
    return heap_format(diff->heap, "%s of %s", series->metric, diff->variants.items[series->variant].name);
}

struct gate_state {
    const struct experiment_diff *diff;
    double threshold_pct;
    const char *regression, *doubt; // the first of each
    bool has_enough_runs;           // for any metric
};

static void doubt(struct gate_state *j, const char *text) { j->doubt = j->doubt ? j->doubt : text; }

static void judge_direction(struct gate_state *j, const struct paired_series *series, int sign)
{
    struct heap *heap = j->diff->heap;
    const char *verb = sign > 0 ? "grew" : "fell";
    bool by_median = median_moved(series, sign, j->threshold_pct);
    if (!series->enough_runs) {
        if (by_median || mean_moved(series, sign, j->threshold_pct))
            doubt(j, heap_format(heap, "%s %s, and the runs are too few to tell that from chance",
                                 name_of(j->diff, series), verb));
        return;
    }
    by_median &= series->differs;
    if (!by_median && !mean_moved(series, sign, j->threshold_pct))
        return;
    if (series->direction != DIRECTION_LOWER && series->direction != DIRECTION_HIGHER)
        doubt(j, heap_format(heap,
                             "%s %s, and it is not known whether that is worse; say which way is better with "
                             "--higher-is-better or --lower-is-better, or choose others with --metric",
                             name_of(j->diff, series), verb));
    else if (!j->regression)
        j->regression = heap_format(heap, "%s%s %s by more than --fail-above %g%s", by_median ? "" : "the mean ",
                                    name_of(j->diff, series), verb, j->threshold_pct,
                                    by_median ? "" : " and the baseline's noise, even without its worst run");
}

static void judge_series(struct gate_state *j, const struct paired_series *series)
{
    const struct experiment_diff *diff = j->diff;
    bool is_named = diff->choice.only.count;
    if (!series->is_chosen || (series->direction == DIRECTION_NEITHER && !is_named))
        return;
    if (!series_is_paired(series)) {
        // A peak of memory is unknown once it falls below that of the process that starts the command.
        bool may_vanish = is_of_time_profiler(series, "peak_rss_bytes") && !is_named;
        if (series->values[0].count && diff->variants.items[series->variant].run_counts[1] && !may_vanish)
            doubt(j, heap_format(diff->heap, "%s has no value afterwards; choose the metrics to judge with --metric",
                                 name_of(diff, series)));
        return;
    }
    j->has_enough_runs |= series->enough_runs;
    if (!is_named && is_cpu_time(series) && !cpu_time_grew(diff, series->variant, j->threshold_pct))
        return;
    if (series->direction != DIRECTION_HIGHER)
        judge_direction(j, series, 1);
    if (series->direction != DIRECTION_LOWER)
        judge_direction(j, series, -1);
}

// The runs that time out are the slow ones, and the statistics leave them out.
static void judge_failures(struct gate_state *j, const struct paired_variant *variant)
{
    const size_t *runs = variant->run_counts, *failed = variant->failed_counts, *nonzero = variant->nonzero_counts;
    if (runs[1] && failed[1] == runs[1])
        doubt(j, heap_format(j->diff->heap, "%s has no successful run afterwards", variant->name));
    else if (failed[1] * runs[0] > failed[0] * runs[1])
        doubt(j, heap_format(j->diff->heap, "%zu of the %zu runs of %s failed or timed out, against %zu of %zu before",
                             failed[1], runs[1], variant->name, failed[0], runs[0]));
    else if (nonzero[1] * runs[0] > nonzero[0] * runs[1]) // giving up early would pass for a gain
        doubt(j, heap_format(j->diff->heap, "%zu of the %zu runs of %s exited with an error, against %zu of %zu before",
                             nonzero[1], runs[1], variant->name, nonzero[0], runs[0]));
}

struct error *experiment_gate_judge(const struct experiment_diff *diff, double threshold_pct, const char **regression)
{
    struct gate_state j = {diff, threshold_pct};
    VEC_EACH (variant, &diff->variants)
        judge_failures(&j, variant);
    VEC_EACH (series, &diff->series)
        judge_series(&j, series);
    if (!j.has_enough_runs)
        doubt(&j, "the runs are too few to show any difference in a metric that it judges");
    *regression = j.regression;
    return j.doubt && !j.regression ? error_new("--fail-above cannot pass, as %s", j.doubt) : NULL;
}
