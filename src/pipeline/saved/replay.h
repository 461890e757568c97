// Gives a listener the results of a saved run, as the pipeline gave them when it was saved.
#pragma once

#include "pipeline/plan.h"

// Whether the run is a saved one, with rows in this table.
bool replay_has_rows(const struct run *run, const char *table);
// The error for something that needs events, such as "this query needs".
MUST_USE struct error *replay_refusal(const struct run *run, const char *what);
// Fails if the pipeline wants what only events can give.
MUST_USE struct error *replay_check(const struct pipeline *pipeline, const struct run *run);
MUST_USE struct error *replay_run(const struct pipeline *pipeline, const struct plan *plan, const struct run *run);
