// A row for each span. Its id is its row: they go by track, and then by start with parents first.
#pragma once

#include "analyze/raw/raw.h"

extern const struct raw_table events_table;

// The row after the last that may lie inside this one's span.
size_t events_end_of_children(struct raw_rows *rows, size_t row);
// The first row from this one on that starts within the interval, which counts from the run's start and includes its
// end; or the number of rows.
size_t events_next_within(struct raw_rows *rows, size_t row, struct interval starts);
