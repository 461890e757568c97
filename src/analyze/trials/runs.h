// Every value that an experiment measured.
#pragma once

#include "analyze/analysis.h"
#include "analyze/trials/trial_series.h"

#define RUNS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(run_id, NUMBER, KEY, "The run's number in the plan, from 0.") \
    X(position, NUMBER, SAME, "Its place in the order in which the runs were made, from 1.") \
    X(repetition, NUMBER, SAME, "Which of its subject's runs it is in the plan, from 1.") \
    X(status, TEXT, SAME, "`ok`, `failed` or `timeout`. Only values of runs that are `ok` enter the statistics.") \
    SERIES_COLUMNS(X) \
    X(value, REAL, MEAN, "The run's one value of the metric.") \
    X(outlier, FLAG, MAX, "Whether it is more than 14.826 times `mad` from the median. It still counts.")

struct runs_row {
    RUNS_COLUMNS(ROW_FIELD)
};

extern const struct analysis runs_analysis;
