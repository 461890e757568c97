// Weight by line of source.
#pragma once

#include "analyze/analysis.h"

#define LINES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, "The function.") \
    X(file, TEXT, KEY, "Its file, if the profile says.") \
    X(line, NUMBER, KEY, "The line that was running; where a format lacks that, one of the function's.") \
    X(self, COUNT, SUM, "The weight of the stacks that end at it.") \
    X(total, COUNT, SUM, "The weight of the stacks that pass through it at least once.") \
    X(unit, TEXT, KEY, "What the weights count.")

struct lines_row {
    LINES_COLUMNS(ROW_FIELD)
};

extern const struct analysis lines_analysis;
