// How busy each worker's devices were.
#pragma once

#include "analyze/analysis.h"
#include "analyze/device/device_use.h"

#define GPU_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    DEVICE_USE_COLUMNS(X)

struct gpu_row {
    GPU_COLUMNS(ROW_FIELD)
};

extern const struct analysis gpu_analysis;
