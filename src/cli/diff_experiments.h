// `diff`, when both sides are experiments.
#pragma once

#include "cli/read_session.h"

extern const struct option_group metric_options;

// Of two readings that are open.
bool are_experiments(const struct reading *readings);
// `threshold_pct` is that of --fail-above, or null.
MUST_USE struct error *diff_experiments(struct reading *readings, const double *threshold_pct);
