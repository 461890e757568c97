// How evenly a run's workers spend time in each call path.
#pragma once

#include "analyze/analysis.h"

#define BALANCE_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "As in `regions`.") \
    X(workers, COUNT, SUM, "The workers that have this path. One that lacks it does not count as 0.") \
    X(mean_ns, DURATION, MEAN, "The mean of their `total_ns`, rounded down.") \
    X(min_ns, DURATION, MIN, "The least of them.") \
    X(min_worker, TEXT, WITH_PREVIOUS, "The first worker that has the least.") \
    X(max_ns, DURATION, MAX, "The greatest of them.") \
    X(max_worker, TEXT, WITH_PREVIOUS, "The first worker that has the greatest.") \
    X(cycle, NUMBER, KEY, "The recording cycle: each process's first is compared with the others' first, and so on.")

struct balance_row {
    BALANCE_COLUMNS(ROW_FIELD)
};

extern const struct analysis balance_analysis;
