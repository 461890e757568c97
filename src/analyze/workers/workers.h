// The tables about the input itself: `workers` is what was read, and `notices` what reading dropped, repaired or passed
// over.
#pragma once

#include "analyze/analysis.h"

#define WORKERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(format, TEXT, SAME, "The format of its trace.") \
    X(file, TEXT, SAME, "The file that was read.") \
    X(rank, NUMBER, SAME, "Its rank, if the trace states one.") \
    X(world_size, COUNT, SAME, "How many ranks the job had, if the trace says.") \
    X(cycle, NUMBER, SAME, \
      "Which recording of its process this is, from 1: a profiler with a repeating schedule writes several. Null " \
      "unless the worker's name ends in a timestamp.") \
    X(host, TEXT, SAME, "Its machine, if the trace, its name or its folder says.") \
    X(device, TEXT, SAME, "The model of the device that it used.") \
    X(device_bytes, BYTES, SAME, "The size of that device's memory.") \
    X(events, COUNT, SUM, "The events in the file, of every kind.") \
    X(start_ns, TIME, MIN, "The start of its first span.") \
    X(end_ns, TIME, MAX, "The end of its last span.") \
    X(origin, DATE, SAME, "The date and time at which the run started, if the trace's clock counts from 1970.")

struct workers_row {
    WORKERS_COLUMNS(ROW_FIELD)
};

extern const struct analysis workers_analysis;

#define NOTICES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "The kind of problem, as a fixed word that scripts can match.") \
    X(severity, TEXT, KEY, \
      "`loss` if data is missing from the figures, `repair` if the input was corrected, and otherwise `note`.") \
    X(count, COUNT, SUM, "How often it occurred.") \
    X(first_offset, NUMBER, SAME, "Where it first occurred, as a byte offset in the decompressed file.") \
    X(file, TEXT, SAME, "The file.") \
    X(message, TEXT, SAME, "What happened, and what was done about it.")

struct notices_row {
    NOTICES_COLUMNS(ROW_FIELD)
};

extern const struct analysis notices_analysis;

void notices_add_row(struct heap *heap, struct table *table, const struct notice *notice);
