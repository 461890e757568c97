// How busy each worker's devices were.
#pragma once

#include "analyze/analysis.h"

#define GPU_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(span_ns, DURATION, MEAN, "From the start of the first device event to the end of the last.") \
    X(idle_ns, DURATION, MEAN, "The part of it when no kernel, copy or fill ran.") \
    X(compute_ns, DURATION, MEAN, "When a compute kernel ran.") \
    X(non_compute_ns, DURATION, MEAN, "When only communication, copies or fills ran.") \
    X(overlap_pct, PERCENT, MEAN, "The share of communication kernels' time when a compute kernel ran too.")

struct gpu_row {
    GPU_COLUMNS(ROW_FIELD)
};

extern const struct analysis gpu_analysis;
