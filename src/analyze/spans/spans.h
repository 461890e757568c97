// The tables that any trace with spans has: time by name (`spans`), time by call path (`regions`), and how evenly the
// workers spend time in each path (`balance`).
#pragma once

#include "analyze/analysis.h"

#define SPANS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The span's name. `ProfilerStep#<n>` counts as `ProfilerStep`.") \
    X(calls, COUNT, SUM, "How many spans have this name.") \
    X(total_ns, DURATION, SUM, \
      "Their total time. A span inside another of the same name is not added, so recursion counts once.") \
    X(self_ns, DURATION, SUM, "Self time: the total without the time in child spans.")

struct spans_row {
    SPANS_COLUMNS(ROW_FIELD)
};

extern const struct analysis spans_analysis;

#define REGIONS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, \
      "The names of the nested spans, outermost first, joined by `;`. A `;` in a name is written as `:`.") \
    X(calls, COUNT, SUM, "How many spans have this path, on any thread.") \
    X(total_ns, DURATION, SUM, "Their total time.") \
    X(self_ns, DURATION, SUM, "Self time: the total without the time in child spans.") \
    X(min_ns, DURATION, MIN, "The shortest call.") \
    X(max_ns, DURATION, MAX, "The longest call.")

struct regions_row {
    REGIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis regions_analysis;

#define BALANCE_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "The call path, as in `regions`.") \
    X(workers, COUNT, SUM, "How many workers have this path. The others are left out, not counted as 0.") \
    X(mean_ns, DURATION, MEAN, "The mean of the workers' total times in this path, rounded down.") \
    X(min_ns, DURATION, MIN, "The lowest total time of any worker.") \
    X(min_worker, TEXT, WITH_PREVIOUS, "The worker with the lowest time; in a tie, the first.") \
    X(max_ns, DURATION, MAX, "The highest total time of any worker.") \
    X(max_worker, TEXT, WITH_PREVIOUS, "The worker with the highest time; in a tie, the first.") \
    X(cycle, NUMBER, KEY, \
      "Which recording, if each process wrote several. First recordings are compared with each other, then second " \
      "ones, and so on.")

struct balance_row {
    BALANCE_COLUMNS(ROW_FIELD)
};

extern const struct analysis balance_analysis;
