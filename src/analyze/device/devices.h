// The tables of how busy devices were: `gpu` for each worker, and `devices` for each device.
#pragma once

#include "analyze/analysis.h"

#define DEVICE_USE_COLUMNS(X) \
    X(span_ns, DURATION, MEAN, "From the start of the first device event to the end of the last.") \
    X(idle_ns, DURATION, MEAN, "The part of `span_ns` in which no kernel, copy or fill ran.") \
    X(compute_ns, DURATION, MEAN, "The time in which a compute kernel ran.") \
    X(non_compute_ns, DURATION, MEAN, "The time in which only communication, copies or fills ran.") \
    X(overlap_pct, PERCENT, MEAN, "The share of communication kernels' time that overlapped a compute kernel.")

#define GPU_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    DEVICE_USE_COLUMNS(X)

struct gpu_row {
    GPU_COLUMNS(ROW_FIELD)
};

extern const struct analysis gpu_analysis;

#define DEVICES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(name, TEXT, SAME, "Its model, if the trace says.") \
    X(events, COUNT, SUM, "How many kernels, copies and fills it ran.") \
    DEVICE_USE_COLUMNS(X) \
    X(memory_bytes, BYTES, SAME, "The size of its memory.") \
    X(peak_tflops, REAL, SAME, "Its peak 16-bit rate in TFLOP/s, if its model is known.") \
    X(peak_gbps, REAL, SAME, "Its peak memory bandwidth in GB/s, if its model is known.")

struct devices_row {
    DEVICES_COLUMNS(ROW_FIELD)
};

extern const struct analysis devices_analysis;
