// The distribution of each of an experiment's metrics, for each subject.
#pragma once

#include "analyze/analysis.h"
#include "analyze/trials/trial_series.h"

#define METRICS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    SERIES_COLUMNS(X) \
    X(runs, COUNT, SUM, "The runs that succeeded and have a value.") \
    X(median, REAL, SAME, "The median of their values.") \
    X(mean, REAL, SAME, "Their mean.") \
    X(mean_low, REAL, SAME, "The lower end of the mean's 95% interval, by Student's t.") \
    X(mean_high, REAL, SAME, "Its upper end.") \
    X(stddev, REAL, SAME, "The sample standard deviation.") \
    X(min, REAL, MIN, "The least value.") \
    X(q25, REAL, SAME, "The first quartile. Quantiles are interpolated linearly.") \
    X(q75, REAL, SAME, "The third quartile.") \
    X(q95, REAL, SAME, "The 95th percentile.") \
    X(max, REAL, MAX, "The greatest value.") \
    X(mad, REAL, SAME, "The median distance from the median, unscaled.") \
    X(failed, COUNT, SUM, "The runs that failed or timed out. No other column includes them.") \
    X(outliers, COUNT, SUM, "The values that `runs` marks as outliers.") \
    X(slow_first, FLAG, MAX, \
      "Whether the first value is an outlier on the worse side of the rest, as with cold caches.") \
    X(drift, REAL, SAME, "Spearman's correlation of the values with their order: near 1 if they rise, -1 if they fall.")

struct metrics_row {
    METRICS_COLUMNS(ROW_FIELD)
};

extern const struct analysis metrics_analysis;
