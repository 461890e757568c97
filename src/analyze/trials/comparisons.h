// The tables that compare an experiment's subjects: whether they differ (`comparisons`), and in which functions and
// operators (`causes`).
#pragma once

#include "analyze/analysis.h"
#include "analyze/trials/metrics.h"
#include "stats/two_samples.h"

#define VERDICT_DIFFERS "differs"
#define VERDICT_NOT_SHOWN "no difference shown"
#define OUTCOME_WORSE "worse"

#define COMPARISONS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    SERIES_COLUMNS(X) \
    X(baseline, TEXT, KEY, \
      "What it is compared with: another subject or, for a subject without a baseline, the first browser or device.") \
    X(verdict, TEXT, SAME, "`differs` if `p_adjusted` is below 0.05; otherwise `no difference shown`.") \
    X(ratio, REAL, SAME, "`median` divided by `baseline_median`.") \
    X(ratio_low, REAL, SAME, \
      "The lower end of the ratio's 95% bootstrap interval. It needs five positive values on each side.") \
    X(ratio_high, REAL, SAME, "The upper end of the ratio's 95% interval.") \
    X(p_adjusted, REAL, SAME, "`p`, adjusted by Holm's method for all the rows of the experiment.") \
    X(enough_runs, FLAG, MIN, \
      "Whether there are enough runs for any difference to be significant, given the number of comparisons.") \
    X(varies, TEXT, KEY, "What `baseline` names: `subject`, `browser` or `device`.") \
    X(baseline_runs, COUNT, SUM, "How many of the baseline's runs have a value.") \
    X(runs, COUNT, SUM, "How many of the subject's runs have a value.") \
    X(baseline_median, REAL, SAME, "The baseline's median.") \
    X(median, REAL, SAME, "The subject's median.") \
    X(shift, REAL, SAME, "The median of the differences from the baseline, over all pairs of runs.") \
    X(u, REAL, SAME, "The Mann-Whitney statistic: the pairs in which the baseline is greater, with ties as halves.") \
    X(p, REAL, SAME, \
      "The two-sided p-value of the Mann-Whitney test: exact for up to 100 runs in all, and from the normal " \
      "approximation beyond.") \
    X(cliffs_delta, REAL, SAME, \
      "Cliff's delta: from -1 if the subject is always lower than the baseline, to 1 if it is always higher.") \
    X(effect, TEXT, SAME, \
      "The size of Cliff's delta: `negligible`, `small` (from 0.147), `medium` (0.33) or `large` (0.474).") \
    X(difference, REAL, SAME, "The subject's mean minus the baseline's.") \
    X(difference_low, REAL, SAME, "The lower end of the difference's 95% interval, by Welch's method.") \
    X(difference_high, REAL, SAME, "The upper end of the difference's 95% interval.") \
    X(welch_t, REAL, SAME, "Welch's statistic.") \
    X(welch_df, REAL, SAME, "The degrees of freedom of Welch's test.") \
    X(welch_p, REAL, SAME, "The two-sided p-value of Welch's test, not adjusted.") \
    X(better, TEXT, SAME, \
      "Which way the metric improves: `lower`, `higher` or `neither`; null if its name does not tell.") \
    X(outcome, TEXT, SAME, "`better` or `worse`, if the subject differs and the metric has a direction.") \
    PARAMETERS_COLUMNS(X)

struct comparisons_row {
    COMPARISONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis comparisons_analysis;

// Fills in the figures of one comparison. Neither side is empty.
void comparison_measure(struct table *table, struct comparisons_row *row, struct bootstrap *bootstrap,
                        const struct distribution *baseline, const struct distribution *subject);
// Gives each row its adjusted p, its verdict and its outcome, once all are there with their `better`.
void comparisons_judge(struct table *table);

#define CAUSES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(subject, TEXT, KEY, "The command's name.") \
    X(baseline, TEXT, KEY, "The subject that it is compared with.") \
    X(profiler, TEXT, KEY, "`stacks` or `traces`.") \
    X(kind, TEXT, KEY, "The table that has the name, such as `functions` or `operators`.") \
    X(name, TEXT, KEY, "The function, operator, kernel, span or region.") \
    X(baseline_ns, DURATION, MEAN, "Its self time in a run of the baseline; per step, if the traces have steps.") \
    X(subject_ns, DURATION, MEAN, "Its self time in a run of the subject; per step, if the traces have steps.") \
    X(change_ns, DURATION, MEAN, "`subject_ns` minus `baseline_ns`.") \
    X(noise_ns, DURATION, MAX, "Three standard errors of the change, where they are known.")

struct causes_row {
    CAUSES_COLUMNS(ROW_FIELD)
};

extern const struct analysis causes_analysis;
