// `diff --format html`.
#pragma once

#include "cli/shared/read_session.h"
#include "compare/diff.h"

// Checks --format. If that or `output` asks for a page, `*path` is where it goes.
MUST_USE struct error *diff_page_choose(const struct call *call, const char *output, const char **path);
// Writes the comparison as a page, with the tables of both sides, which it reads again for that. The path may be "-".
// `threshold_pct` is that of --fail-above, or null.
MUST_USE struct error *diff_page_write(struct read_session sessions[2], const struct diff *diff, const char *path,
                                       const double *threshold_pct);
