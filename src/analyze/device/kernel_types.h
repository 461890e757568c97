// Device time by what kinds of work ran together.
#pragma once

#include "analyze/analysis.h"

#define KERNEL_TYPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(active, TEXT, KEY, \
      "What ran, joined by `+`: `compute` kernels, `communication` kernels, and `copy` for copies and fills.") \
    X(total_ns, DURATION, SUM, "The time when just those ran.") \
    X(share_pct, PERCENT, MEAN, "Its share of the time when anything did.")

struct kernel_types_row {
    KERNEL_TYPES_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernel_types_analysis;
