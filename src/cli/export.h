// What the files of the `export` command share.
#pragma once

#include "base/outfile.h"
#include "cli/read_session.h"
#include "output/export/exporter.h"

struct exporting {
    struct read_session session;
    const char *path; // of the output; null if it was not given
    const struct exporter *exporter;
    struct outfile file;
    struct export export;
};

// Opens the output, and then commits it.
MUST_USE struct error *exporting_begin(struct exporting *exporting);
MUST_USE struct error *exporting_end(struct exporting *exporting);
// Both, with all the workers between them.
MUST_USE struct error *exporting_run(struct exporting *exporting);

// Chooses the one input and the output's place as trace_parser.py does, and prints its messages.
MUST_USE struct error *export_events_csv(struct exporting *exporting);
