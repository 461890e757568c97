// Each allocation, and how long it lived.
#pragma once

#include "analyze/analysis.h"

#define ALLOCATIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name.") \
    X(id, NUMBER, KEY, "Its place among the worker's allocations, from 1.") \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(path, PATH, KEY, "The ops that made it, from the outermost down, joined by `;`.") \
    X(size_bytes, BYTES, SUM, "Its size.") \
    X(time_ns, TIME, MIN, "When it was made.") \
    X(lifetime_ns, DURATION, MAX, "Until the next release of its address. Null if the trace has none.")

struct allocations_row {
    ALLOCATIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis allocations_analysis;
