// How busy each device was.
#pragma once

#include "analyze/analysis.h"
#include "analyze/device/device_use.h"

#define DEVICES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(name, TEXT, SAME, "Its model, if the trace says.") \
    X(events, COUNT, SUM, "Its kernels, copies and fills.") \
    DEVICE_USE_COLUMNS(X) \
    X(memory_bytes, BYTES, SAME, "The size of its memory.") \
    X(peak_tflops, REAL, SAME, "The most that it can compute, in TFLOP/s. Only TPUs state it.") \
    X(peak_gbps, REAL, SAME, "Likewise, its memory's bandwidth in GB/s.")

struct devices_row {
    DEVICES_COLUMNS(ROW_FIELD)
};

extern const struct analysis devices_analysis;
