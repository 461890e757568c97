// Memory over time, by device.
#pragma once

#include "analyze/analysis.h"
#include "analyze/curve.h"

#define MEMORY_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    X(device, TEXT, KEY, "As in `memory`.") \
    BUCKET_COLUMN(X) \
    X(allocated_bytes, BYTES, MAX, "The most that was allocated in it.") \
    X(reserved_bytes, BYTES, MAX, "The most that the allocator held, if the trace says.") \
    X(out_of_memory, FLAG, MAX, "Whether an allocation failed in it.")

struct memory_curve_row {
    MEMORY_CURVE_COLUMNS(ROW_FIELD)
};

extern const struct analysis memory_curve_analysis;
