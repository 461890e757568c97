// The time of a step in which no op runs on any thread, and no work on a device, by what the host does in it.
#pragma once

#include "analyze/context.h"

// What `diff --table` calls these rows, and the row of what has no better name.
#define OUTSIDE_OPS "outside_ops"
#define OUTSIDE_UNNAMED "(outside every op)"

// The measures of that time, from the coarsest. A worker that has one has its row OUTSIDE_UNNAMED, even if that is 0.
#define OUTSIDE_IN_STEPS "outside_in_steps" // only that row, which is `other_ns` of `steps`: every saved run has it
#define OUTSIDE_BY_CALL "outside_by_call"   // with a row for each call to a device's runtime
#define OUTSIDE_BY_FRAME "outside_by_frame" // and for each function, if stacks were recorded

bool is_outside_measure(struct bytes table);

// Adds the rows of the last two to a table of MEASURES_COLUMNS: totals and, if steps are marked, means for a step.
void outside_measures_add(struct worker_context *ctx, struct table *table);
