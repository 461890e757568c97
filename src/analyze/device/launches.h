// The cost and the delay of launching, by device event.
#pragma once

#include "analyze/analysis.h"

#define LAUNCHES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel, copy or fill.") \
    X(call, TEXT, KEY, "The call that launched it.") \
    X(launches, COUNT, SUM, "How often it did.") \
    X(call_ns, DURATION, SUM, "The durations of the calls.") \
    X(device_ns, DURATION, SUM, "Those of the events.") \
    X(short_events, COUNT, SUM, "The events that took less time than their call.") \
    X(slow_calls, COUNT, SUM, "Those whose call took over 50 µs.") \
    X(late_starts, COUNT, SUM, "Those with a delay of over 100 µs.") \
    X(mean_delay_ns, DURATION, DERIVED, \
      "The mean time from the end of the call to the start of the event, which counts as 0 if it is negative.") \
    X(max_delay_ns, DURATION, MAX, "The longest such delay.") \
    X(delay_ns, DURATION, SUM, "Their sum.")

struct launches_row {
    LAUNCHES_COLUMNS(ROW_FIELD)
};

extern const struct analysis launches_analysis;
