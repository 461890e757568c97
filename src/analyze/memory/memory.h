// The table `memory`: peak memory by device.
#pragma once

#include "analyze/analysis.h"

#define MEMORY_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, TEXT, KEY, "`cpu`, or a kind and a number such as `cuda:0`. For JAX, the allocator.") \
    X(peak_bytes, BYTES, MAX, "The most that was allocated at once.") \
    X(reserved_bytes, BYTES, MAX, "The most that the allocator held, in use or cached, if the trace says.") \
    X(absolute, FLAG, MIN, "Whether the peak includes what was allocated before profiling began.")

struct memory_row {
    MEMORY_COLUMNS(ROW_FIELD)
};

extern const struct analysis memory_analysis;
