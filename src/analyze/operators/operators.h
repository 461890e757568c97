// Host and device time by operator.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"

#define OPERATORS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name, or a label such as one from `record_function`.") \
    OP_COLUMNS(X)

struct operators_row {
    OPERATORS_COLUMNS(ROW_FIELD)
};

extern const struct analysis operators_analysis;
