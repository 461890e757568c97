// Weight by whole stack.
#pragma once

#include "analyze/analysis.h"

#define STACKS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "The functions from the root to the leaf, joined by `;`.") \
    X(self, COUNT, SUM, "The weight of the samples with exactly this stack.") \
    X(unit, TEXT, KEY, "What the weights count.")

struct stacks_row {
    STACKS_COLUMNS(ROW_FIELD)
};

extern const struct analysis stacks_analysis;
