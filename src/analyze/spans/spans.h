// Time by name.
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
