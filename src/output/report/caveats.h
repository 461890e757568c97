// The warnings of a whole report. Private to this folder; report.h has what commands call.
#pragma once

#include "output/report/report.h"

// A redacted copy.
const char *report_shown_prose(struct report *report, const char *text);
// Of the inputs that report_note_worker saw, and whose run was never added.
void report_add_unread_runs(struct report *report);
// Of what had no room, once that is settled.
void report_add_omissions(struct report *report);
