// The trace_events.csv of the script trace_parser.py: a row for each event of a JSON trace. With `verbatim` it is
// byte for byte what Python writes. From any other input, the exporter gives a row for each span.
#pragma once

#include "output/export/exporter.h"
#include "read/trace_event/document.h"

extern const struct exporter events_csv_exporter;

// Writes the rows of a JSON trace as it is read, on all threads. Fails if it cannot be opened, or for want of memory.
MUST_USE struct error *events_csv_convert(struct export *export, struct file_ref file,
                                          const struct read_options *options, struct document_outcome *outcome,
                                          size_t *row_count);
