// What the commands that make or serve the page share.
#pragma once

#include "cli/shared/output_file.h"
#include "cli/shared/read_session.h"
#include "output/report/report.h"
#include "serve/server.h"

extern const struct option name_option, max_size_option, host_option, port_option;

// --name, or else a name for the PATHs that tells nothing of this machine.
const char *page_title(const struct read_session *session);

// Starts the report by the call's options. Start it zeroed, and end with report_deinit. One that `is_pushed` has
// aliases for hosts.
MUST_USE struct error *page_report_begin(struct report *report, const struct read_session *session, const char *title,
                                         bool is_pushed);
// Says what a finished report has removed, and what it had no room for.
void page_note_omissions(const struct report *report, struct console *console);
// Reads the runs into it, and notes what it leaves out. The listener is report_listen's, or passes its calls on.
MUST_USE struct error *page_report_read(struct report *report, struct read_session *session, struct listener listener);
// The finished report, as text on the call's heap.
MUST_USE struct error *page_report_text(const struct report *report, struct call *call, struct bytes *text);

// Listens where --host and --port say, prints the address, and serves until it is interrupted.
MUST_USE struct error *page_serve(struct call *call, struct http_service service);
