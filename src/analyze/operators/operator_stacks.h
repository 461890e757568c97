// Host and device time by operator and the Python stack that called it.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"

#define OPERATOR_STACKS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(stack, PATH, KEY, "The Python frames around it, from the outermost down, joined by `;`.") \
    OP_COLUMNS(X)

struct operator_stacks_row {
    OPERATOR_STACKS_COLUMNS(ROW_FIELD)
};

extern const struct analysis operator_stacks_analysis;
