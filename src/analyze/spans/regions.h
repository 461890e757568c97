// Time by call path.
#pragma once

#include "analyze/analysis.h"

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
