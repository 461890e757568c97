// An experiment's figures and verdicts, for people.
#pragma once

#include "analyze/trials/comparisons.h"
#include "output/grid.h"

// A cell that holds a value of a metric, in the unit that suits it. Null adds nothing.
void add_metric_value(struct buffer *out, struct style style, struct bytes unit, int64_t cell);
// The metric's name less its unit, and after its profiler's unless that is `time`.
void add_metric_name(struct buffer *out, struct bytes profiler, struct bytes metric);

// A grid with a line for each comparison: its metric, verdict, medians, ratio, p, and whether that is better or worse.
void verdicts_start_grid(struct grid *grid, const char *baseline_heading, const char *subject_heading);
void verdicts_add_to_grid(struct grid *grid, const struct table *comparisons, const struct comparisons_row *row);
