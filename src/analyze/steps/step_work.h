// The tables of what ran in a typical step: `step_operators`, `step_categories`, `step_kernels` and `step_gpu`.
#pragma once

#include "analyze/analysis.h"

#define STEP_OPERATORS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, \
      "The op's name, as in `operators`. For device work launched outside any op, the launching call.") \
    X(device_self_ns, DURATION, SUM, \
      "Device time per step of the kernels, copies and fills that it launched directly.") \
    X(host_self_ns, DURATION, SUM, \
      "Host time per step, without child ops and runtime calls. Null if the row is a runtime call.") \
    X(calls, COUNT, SUM, "How often it ran in all the counted steps.")

struct step_operators_row {
    STEP_OPERATORS_COLUMNS(ROW_FIELD)
};

#define STEP_CATEGORIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(category, TEXT, KEY, "The kind of op, as in `hlo_categories`.") \
    X(self_ns, DURATION, SUM, "Device time per step of these ops, without the ops nested in them.") \
    X(calls, COUNT, SUM, "How often they ran in all the counted steps.")

struct step_categories_row {
    STEP_CATEGORIES_COLUMNS(ROW_FIELD)
};

#define STEP_KERNELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(step_ns, DURATION, SUM, "Its time per step.") \
    X(calls, COUNT, SUM, "How often it ran in all the counted steps.") \
    X(total_ns, DURATION, SUM, "Its total time in all the counted steps.") \
    X(mean_ns, DURATION, DERIVED, "The mean time of one call, rounded down.")

struct step_kernels_row {
    STEP_KERNELS_COLUMNS(ROW_FIELD)
};

#define STEP_GPU_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(devices, COUNT, SUM, "How many devices ran kernels.") \
    X(total_ns, DURATION, MEAN, "The length of a step.") \
    X(idle_ns, DURATION, MEAN, "Time per step in which no kernel, copy or fill ran on any of the worker's devices.") \
    X(communication_ns, DURATION, MEAN, "Time per step in which a communication kernel ran.") \
    X(hidden_ns, DURATION, MEAN, "The part of `communication_ns` that overlapped a compute kernel.") \
    X(idle_pct, PERCENT, DERIVED, "`idle_ns` as a share of the step.") \
    X(overlap_pct, PERCENT, DERIVED, "`hidden_ns` as a share of `communication_ns`.")

struct step_gpu_row {
    STEP_GPU_COLUMNS(ROW_FIELD)
};

extern const struct analysis step_operators_analysis, step_categories_analysis, step_kernels_analysis,
    step_gpu_analysis;
