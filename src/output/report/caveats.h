// The warnings of a whole report.
#pragma once

#include "output/report/contents.h"

// Call it with each worker before its run is added, so that the page can name a run of which nothing was read.
void report_note_worker(struct report *report, const struct worker_result *result);
// Adds a caveat to the whole page, with a redacted copy of its text. A null text adds none.
void report_add_caveat(struct report *report, enum caveat_level level, const char *text);
// Shows the warnings of every run so far above all of them, as the page compares them.
void report_share_caveats(struct report *report);

// ---- For report.c

// A redacted copy.
const char *report_shown_prose(struct report *report, const char *text);
// Of the inputs that report_note_worker saw, and whose run was never added.
void report_add_unread_runs(struct report *report);
// Of what had no room, once that is settled.
void report_add_omissions(struct report *report);
