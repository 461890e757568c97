// How many launched events waited on each stream.
#pragma once

#include "analyze/analysis.h"
#include "analyze/device/streams.h"

#define QUEUES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    STREAM_COLUMNS(X) \
    X(launches, COUNT, SUM, "Its events whose launch is in the trace.") \
    X(max_length, COUNT, MAX, "The most that waited at once.") \
    X(mean_length, REAL, MEAN, "How many did on average over `window_ns`.") \
    X(empty_ns, DURATION, MEAN, "The time when none did.") \
    X(full_ns, DURATION, MEAN, "The time when 1,024 or more did, so that a launch blocks the host.") \
    X(window_ns, DURATION, MEAN, "From the first launch to the start of the last event.")

struct queues_row {
    QUEUES_COLUMNS(ROW_FIELD)
};

extern const struct analysis queues_analysis;
