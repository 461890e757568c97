// What each operator allocates and releases.
#pragma once

#include "analyze/analysis.h"

#define OPERATOR_MEMORY_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name. Null for what happened outside any op.") \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(allocations, COUNT, SUM, "Those that it and the ops inside it made.") \
    X(allocated_bytes, BYTES, SUM, "Their sizes.") \
    X(net_bytes, BYTES, SUM, "Less what was released there.") \
    X(self_allocations, COUNT, SUM, "Those that it made itself.") \
    X(self_allocated_bytes, BYTES, SUM, "Their sizes.") \
    X(self_net_bytes, BYTES, SUM, "Less what it released itself.")

struct operator_memory_row {
    OPERATOR_MEMORY_COLUMNS(ROW_FIELD)
};

extern const struct analysis operator_memory_analysis;
