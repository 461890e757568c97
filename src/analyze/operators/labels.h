// Host and device time under each label that the program set.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"

#define LABELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The label.") \
    OP_COLUMNS(X)

struct labels_row {
    LABELS_COLUMNS(ROW_FIELD)
};

extern const struct analysis labels_analysis;
