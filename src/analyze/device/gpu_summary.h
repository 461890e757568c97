// How well kernels filled each device during the steps.
#pragma once

#include "analyze/analysis.h"

#define GPU_SUMMARY_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(name, TEXT, SAME, "Its model.") \
    X(window_ns, DURATION, MEAN, \
      "The time of the steps that `step_means` counts. Without steps, that of all the work.") \
    X(utilization_pct, PERCENT, MEAN, "The share of it when a kernel ran.") \
    X(sm_efficiency_pct, PERCENT, MEAN, \
      "The share of the multiprocessors that had a block to run, over that time: the running kernels' blocks for " \
      "each, up to 1.") \
    X(occupancy_pct, PERCENT, MEAN, "The mean of the kernels' estimated occupancy, weighted by their time.") \
    X(tensor_core_pct, PERCENT, MEAN, "The share of the kernels' time in those whose names suggest tensor cores.") \
    X(memory_bytes, BYTES, SAME, "The device's memory.") \
    X(capability, TEXT, SAME, "Its compute capability, such as `8.0`.") \
    X(multiprocessors, COUNT, SAME, "How many it has.")

struct gpu_summary_row {
    GPU_SUMMARY_COLUMNS(ROW_FIELD)
};

extern const struct analysis gpu_summary_analysis;
