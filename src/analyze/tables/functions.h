// Weight by function, in sampled stacks.
#pragma once

#include "analyze/analysis.h"

#define FUNCTIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, "The function.") \
    X(self, COUNT, SUM, "The weight of the stacks that end in it.") \
    X(total, COUNT, SUM, "The weight of the stacks that hold it at least once.") \
    X(unit, TEXT, KEY, "What the weights count.")

struct functions_row {
    FUNCTIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis functions_analysis;
