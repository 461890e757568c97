// Each device event with its launch.
#pragma once

#include "analyze/analysis.h"
#include "analyze/device/streams.h"

#define LAUNCH_EVENTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name.") \
    X(id, NUMBER, KEY, "Its place among the worker's launched events, by stream and then in time, from 1.") \
    X(name, TEXT, KEY, "The kernel, copy or fill.") \
    X(op, TEXT, KEY, "The innermost op around its launch.") \
    X(time_ns, TIME, MIN, "When the launching call started.") \
    X(call_ns, DURATION, SUM, "The duration of that call; of a graph's, an equal share.") \
    X(delay_ns, DURATION, SUM, "From its end to the start of the event, and at least 0.") \
    X(device_ns, DURATION, SUM, "The duration of the event.") \
    STREAM_COLUMNS(X)

struct launch_events_row {
    LAUNCH_EVENTS_COLUMNS(ROW_FIELD)
};

extern const struct analysis launch_events_analysis;
