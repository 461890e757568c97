// Host and device time by operator and the shapes of its inputs.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"

#define SHAPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(shapes, TEXT, KEY, "A JSON list with the sizes of each input; `[]` for one that is no tensor.") \
    OP_COLUMNS(X)

struct shapes_row {
    SHAPES_COLUMNS(ROW_FIELD)
};

extern const struct analysis shapes_analysis;
