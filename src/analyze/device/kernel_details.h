// Device time by kernel, the op that launched it, and how it was launched.
#pragma once

#include "analyze/analysis.h"

#define KERNEL_DETAILS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(op, TEXT, KEY, "The innermost op around its launch.") \
    X(calls, COUNT, SUM, "How often it ran so.") \
    X(total_ns, DURATION, SUM, "Its durations.") \
    X(grid, TEXT, KEY, "The blocks that were launched, in three dimensions.") \
    X(block, TEXT, KEY, "The threads of a block.") \
    X(blocks_per_sm, REAL, MEAN, \
      "Blocks for each multiprocessor. Below 1, some have nothing to do. A mean, weighted by duration.") \
    X(occupancy_pct, PERCENT, MEAN, \
      "The profiler's estimate of the share of a multiprocessor's warps in use; for JAX, the most that the launch " \
      "allows. A mean, likewise.") \
    X(tensor_cores, FLAG, SAME, "Whether its name suggests that it uses tensor cores.") \
    X(registers, COUNT, KEY, "For each thread.") \
    X(shared_bytes, BYTES, KEY, "The shared memory of a block.") \
    X(mean_ns, DURATION, DERIVED, "Its mean duration, rounded down.") \
    X(min_ns, DURATION, MIN, "The shortest.") \
    X(max_ns, DURATION, MAX, "The longest.")

struct kernel_details_row {
    KERNEL_DETAILS_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernel_details_analysis;
