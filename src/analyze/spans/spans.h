// The tables that any trace with spans has: time by name (`spans`), time by call path (`regions`), and how evenly the
// workers spend time in each path (`balance`).
#pragma once

#include "analyze/analysis.h"

#define SPANS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The span's name. `ProfilerStep#<n>` counts as `ProfilerStep`.") \
    X(calls, COUNT, SUM, "The spans of this name.") \
    X(total_ns, DURATION, SUM, \
      "Their durations, less those inside another of the same name, so recursion counts once.") \
    X(self_ns, DURATION, SUM, "Their time that no child span covers.")

struct spans_row {
    SPANS_COLUMNS(ROW_FIELD)
};

extern const struct analysis spans_analysis;

#define REGIONS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, "The names from the outermost span down, joined by `;`. A `;` in a name is written `:`.") \
    X(calls, COUNT, SUM, "The spans with this path, on any thread.") \
    X(total_ns, DURATION, SUM, "Their durations.") \
    X(self_ns, DURATION, SUM, "Their time that no child span covers.") \
    X(min_ns, DURATION, MIN, "The shortest of them.") \
    X(max_ns, DURATION, MAX, "The longest of them.")

struct regions_row {
    REGIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis regions_analysis;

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
