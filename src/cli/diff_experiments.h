// `diff`, when both sides are experiments.
#pragma once

#include "cli/read_session.h"

extern const struct option_group metric_options;

// Of two readings that are open.
bool are_experiments(const struct read_session *sessions);
// `threshold_pct` is that of --fail-above, or null.
MUST_USE struct error *diff_experiments(struct read_session *sessions, const double *threshold_pct);
