// The use of tensor cores by operator.
#pragma once

#include "analyze/analysis.h"

#define TENSOR_CORES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The innermost op around the kernels' launches. Null for kernels that have none.") \
    X(kernel_ns, DURATION, SUM, "The durations of its kernels.") \
    X(tensor_core_ns, DURATION, SUM, "Of those whose names suggest tensor cores.") \
    X(share_pct, PERCENT, DERIVED, "Their share.") \
    X(eligible_ns, DURATION, SUM, "Of those that were launched within a convolution, a matrix product or attention.") \
    X(missed_ns, DURATION, SUM, "Of the eligible ones that do not use tensor cores.")

struct tensor_cores_row {
    TENSOR_CORES_COLUMNS(ROW_FIELD)
};

extern const struct analysis tensor_cores_analysis;
