// The tables of sampled weight by place in the source: `functions` and `lines`.
#pragma once

#include "analyze/analysis.h"

#define FUNCTIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, "The function.") \
    X(self, COUNT, SUM, "The weight (samples, time or bytes) in the function itself, without its callees.") \
    X(self_pct, PERCENT, SAME, "`self` as a share of the run's total weight.") \
    X(total, COUNT, SUM, "The weight in the function and its callees.") \
    X(total_pct, PERCENT, SAME, "`total` as a share of the run's total weight.") \
    X(unit, TEXT, KEY, "What the weights count: samples, ns, bytes, or count for other things such as objects.")

struct functions_row {
    FUNCTIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis functions_analysis;

// The whole weight of a run, given its `functions`.
int64_t functions_whole(const struct table *functions);
// Whether its samples mean that there was nothing to do.
bool function_is_idle(struct bytes name);
// Whether the name only stands in for one, as "[unknown]" and "[libc.so.6]" do.
bool function_is_unnamed(struct bytes name);

#define LINES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, "The function.") \
    X(file, TEXT, KEY, "Its file, if the profile says.") \
    X(line, NUMBER, KEY, \
      "The line that was running or, if the format does not record that, another line of the function.") \
    X(self, COUNT, SUM, "The weight (samples, time or bytes) at this line, without the functions that it calls.") \
    X(total, COUNT, SUM, "The weight at this line and in the functions that it calls.") \
    X(unit, TEXT, KEY, "The unit of the weights: samples, ns, bytes or count.")

struct lines_row {
    LINES_COLUMNS(ROW_FIELD)
};

extern const struct analysis lines_analysis;
