// The table `operators`, and the columns of every table that has a row for each op.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"

#define OP_COLUMNS(X) \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(host_total_ns, DURATION, SUM, "Its total time on the host, including child ops.") \
    X(host_self_ns, DURATION, SUM, "Its time on the host without child ops and calls to the device's runtime.") \
    X(device_total_ns, DURATION, SUM, \
      "Device time of the kernels, copies and fills that it or its child ops launched.") \
    X(device_self_ns, DURATION, SUM, "Device time of the kernels, copies and fills that it launched directly.")

// Adds an op to the OP_COLUMNS of a row, which may still be null.
#define OP_ROW_ADD(row, op, times) \
    (cell_add(&(row)->calls, !(times)->is_earlier), cell_add(&(row)->host_total_ns, span_length(op)), \
     cell_add(&(row)->host_self_ns, (times)->host_self_ns), \
     cell_add(&(row)->device_total_ns, (times)->device_total_ns), \
     cell_add(&(row)->device_self_ns, (times)->device_self_ns))

#define OPERATORS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name, or a label such as one from `record_function`.") \
    OP_COLUMNS(X)

struct operators_row {
    OPERATORS_COLUMNS(ROW_FIELD)
};

extern const struct analysis operators_analysis;
