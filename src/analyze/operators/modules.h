// Forward and backward time by module of the model.
#pragma once

#include "analyze/analysis.h"

#define MODULES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, "The modules from the outermost down, joined by `;`.") \
    X(calls, COUNT, SUM, "How often it was called there.") \
    X(host_total_ns, DURATION, SUM, "The durations of those calls.") \
    X(host_self_ns, DURATION, SUM, "Less the time in the modules inside it.") \
    X(device_total_ns, DURATION, SUM, "The durations of the device events that were launched within it.") \
    X(device_self_ns, DURATION, SUM, "Of those outside the modules inside it.") \
    X(backward_host_ns, DURATION, SUM, \
      "The host's time for the gradients of the ops within it. Null if the trace has no arrows from forward to " \
      "backward ops.") \
    X(backward_device_ns, DURATION, SUM, "The device's time for them.") \
    X(ops, COUNT, SUM, "The outermost ops directly inside it.") \
    X(type, TEXT, SAME, "Its class. Null for one of Lightning's phases.")

struct modules_row {
    MODULES_COLUMNS(ROW_FIELD)
};

extern const struct analysis modules_analysis;
