// An experiment's measurements, gathered into series by what they measure, and the tables that describe them: every
// value (`runs`), and the distribution of each series (`metrics`).
#pragma once

#include "analyze/analysis.h"
#include "analyze/trials/metric_direction.h"
#include "base/map.h"
#include "stats/distribution.h"

// ---- Series

// One metric of one subject, on one device and in one browser.
struct metric_series {
    const struct measurement *first;
    int64_t first_run_id; // of its subject, device and browser
    size_t profiler_place, metric_place;
    size_t failed_count, nonzero_count;
    VEC(double) in_order; // the values of the trials that count
    struct distribution distribution;
};

struct trial_series {
    VEC(struct metric_series) list; // by profiler and metric as first met, and then in the order of the plan
    VEC(size_t) by_measurement;     // the index in `list`, plus 1; 0 for a measurement without a value
    struct map subjects;            // by name: the index among the worker's, plus 1
};

// Null if the worker is no experiment, or the heap has failed.
const struct trial_series *trial_series_of(struct worker_context *ctx);

// All zero for a subject that the experiment does not describe.
const struct trial_subject *trial_subject_of(struct worker_context *ctx, uint32_t name);

// What a metric's name says of its unit: "ns" for wall_ns. Null if it says nothing.
const char *metric_unit(struct bytes metric);

// The columns that name a series, and their cells.
#define SERIES_COLUMNS(X) \
    X(profiler, TEXT, KEY, "The profiler that measured it.") \
    X(metric, TEXT, KEY, "What was measured.") \
    X(unit, TEXT, SAME, \
      "The unit of the values, if the metric's name ends in one: `ns`, `bytes`, `J`, `%` and so on.") \
    X(device, TEXT, KEY, "The device's name; `local` for this machine.") \
    X(subject, TEXT, KEY, "What was run: the command's name, the app or the URL.") \
    X(browser, TEXT, KEY, "The browser, in a web experiment.")

#define SERIES_FILL(row, ctx, table, measurement) \
    ((row)->profiler = context_text(ctx, table, (measurement)->profiler), \
     (row)->metric = context_text(ctx, table, (measurement)->metric), \
     (row)->unit = table_intern_text(table, metric_unit(worker_text((ctx)->worker, (measurement)->metric))), \
     (row)->device = context_text(ctx, table, (measurement)->device), \
     (row)->subject = context_text(ctx, table, (measurement)->subject), \
     (row)->browser = context_text(ctx, table, (measurement)->browser))

#define PARAMETERS_COLUMNS(X) \
    X(command, TEXT, SAME, "The subject's name before its parameters were filled in. Null if it has no parameters.") \
    X(parameters, TEXT, SAME, "The parameters' values, as a JSON object of strings.")

#define PARAMETERS_FILL(row, ctx, table, measurement) \
    ((row)->command = context_text(ctx, table, trial_subject_of(ctx, (measurement)->subject)->command), \
     (row)->parameters = context_text(ctx, table, trial_subject_of(ctx, (measurement)->subject)->parameters))

#define EXPERIMENT_WHEN_EMPTY "the folder of an experiment"

// ---- Tables

#define RUNS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(run_id, NUMBER, KEY, "The run's number in the plan, from 0.") \
    X(position, NUMBER, SAME, "Its place in the order in which the runs were made, from 1.") \
    X(repetition, NUMBER, SAME, "Which repetition of its subject this is, from 1.") \
    X(status, TEXT, SAME, "`ok`, `nonzero`, `failed` or `timeout`. The statistics use only `ok` and `nonzero` runs.") \
    SERIES_COLUMNS(X) \
    X(value, REAL, MEAN, "The metric's value in this run.") \
    X(outlier, FLAG, MAX, \
      "Whether it lies more than 14.826 median absolute deviations (`mad` in `metrics`) from the median. Outliers " \
      "are kept in the statistics.") \
    PARAMETERS_COLUMNS(X)

struct runs_row {
    RUNS_COLUMNS(ROW_FIELD)
};

extern const struct analysis runs_analysis;

#define METRICS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    SERIES_COLUMNS(X) \
    X(runs, COUNT, SUM, "How many runs finished and have a value.") \
    X(median, REAL, SAME, "The median of their values.") \
    X(mean, REAL, SAME, "Their mean.") \
    X(mean_low, REAL, SAME, "The lower end of the mean's 95% interval, by Student's t.") \
    X(mean_high, REAL, SAME, "The upper end of the mean's 95% interval.") \
    X(stddev, REAL, SAME, "The sample standard deviation.") \
    X(min, REAL, MIN, "The least value.") \
    X(q25, REAL, SAME, "The first quartile. Quantiles are interpolated linearly.") \
    X(q75, REAL, SAME, "The third quartile.") \
    X(q95, REAL, SAME, "The 95th percentile.") \
    X(max, REAL, MAX, "The greatest value.") \
    X(mad, REAL, SAME, "The median absolute deviation from the median, unscaled.") \
    X(failed, COUNT, SUM, "The runs that failed or timed out. No other column includes them.") \
    X(outliers, COUNT, SUM, "How many values the table `runs` marks as outliers.") \
    X(slow_first, FLAG, MAX, \
      "Whether the first value is an outlier on the worse side of the rest, as with cold caches.") \
    X(drift, REAL, SAME, \
      "Spearman's correlation of the values with their order: near 1 if they rise, -1 if they fall.") \
    X(nonzero, COUNT, SUM, "How many of `runs` exited with a status other than 0.") \
    PARAMETERS_COLUMNS(X)

struct metrics_row {
    METRICS_COLUMNS(ROW_FIELD)
};

extern const struct analysis metrics_analysis;
