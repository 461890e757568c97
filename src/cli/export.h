// One export to a file, as the `export` command and the stand-in for trace_parser.py make it.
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

// The first opens the output, and the second commits it.
MUST_USE struct error *exporting_begin(struct exporting *exporting);
MUST_USE struct error *exporting_end(struct exporting *exporting);
// Opens the output, adds every worker to it, and commits it.
MUST_USE struct error *exporting_run(struct exporting *exporting);

// For a format that chooses its own inputs and output, `run` takes the place of exporting_run. export.c lists them.
struct export_driver {
    const struct exporter *exporter;
    struct error *(*run)(struct exporting *exporting);
};
