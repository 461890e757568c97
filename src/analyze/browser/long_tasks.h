// The table `long_tasks`: the turns of a page's event loop that are long enough to delay its answer to input.
#pragma once

#include "analyze/analysis.h"

#define LONG_TASKS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(start_ns, TIME, KEY, "When the task started.") \
    X(pid, LABEL, KEY, "The page's process.") \
    X(total_ns, DURATION, SUM, "Its duration.") \
    X(blocking_ns, DURATION, SUM, "The part of its duration beyond 50 ms.") \
    X(function, TEXT, SAME, \
      "The page's function with the most samples in the task, or else `entry`. Null unless it accounts for at least " \
      "a fifth of the task.") \
    X(entry, TEXT, SAME, \
      "Of the functions and scripts that the browser called in the task, the one that ran longest.") \
    X(span, TEXT, SAME, "The span name with the most self time in the task, such as `Layout`.")

struct long_tasks_row {
    LONG_TASKS_COLUMNS(ROW_FIELD)
};

extern const struct analysis long_tasks_analysis;
