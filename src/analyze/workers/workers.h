// The tables about the input itself: `workers` is what was read, and `notices` what reading dropped, repaired or passed
// over.
#pragma once

#include "analyze/analysis.h"

#define WORKERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(format, TEXT, SAME, "What wrote its trace.") \
    X(file, TEXT, SAME, "The file that was read.") \
    X(rank, NUMBER, SAME, "Its rank, if the trace states one.") \
    X(world_size, COUNT, SAME, "How many ranks the job had, if the trace says.") \
    X(cycle, NUMBER, SAME, "Which of its process's recordings it is, from 1, if its name ends in a timestamp.") \
    X(host, TEXT, SAME, "Its machine, if the trace, its name or its folder says.") \
    X(device, TEXT, SAME, "The model of the device that it used.") \
    X(device_bytes, BYTES, SAME, "That device's memory.") \
    X(events, COUNT, SUM, "The events in the file, of every kind.") \
    X(start_ns, TIME, MIN, "The start of its first span.") \
    X(end_ns, TIME, MAX, "The end of its last span.") \
    X(origin, DATE, SAME, "The run's start as a date, if its clock counts from 1970.")

struct workers_row {
    WORKERS_COLUMNS(ROW_FIELD)
};

extern const struct analysis workers_analysis;

#define NOTICES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "A stable word for what was met.") \
    X(severity, TEXT, KEY, "`loss` if figures lack something, `repair` if the input was mended, or else `note`.") \
    X(count, COUNT, SUM, "How often it was met.") \
    X(first_offset, NUMBER, SAME, "Where it was first met, in bytes of the decompressed file.") \
    X(file, TEXT, SAME, "The file.") \
    X(message, TEXT, SAME, "What happened, and what was done about it.")

struct notices_row {
    NOTICES_COLUMNS(ROW_FIELD)
};

extern const struct analysis notices_analysis;
