// Compiled ops, with where each came from.
#pragma once

#include "analyze/analysis.h"
#include "analyze/operators/compiled_ops.h"

#define HLO_FIGURE_COLUMNS(X) \
    X(calls, COUNT, SUM, "The spans on devices or, without any, those on the host.") \
    X(self_ns, DURATION, SUM, "Their time, less the ops inside them.") \
    X(flops, COUNT, SUM, "The operations of all the calls, as the compiler counts them. Only TPUs state it.") \
    X(accessed_bytes, BYTES, SUM, "Likewise, the memory that they read and wrote.")

#define HLO_OPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "`<module>/<op>`, as in `operators`.") \
    X(category, TEXT, SAME, "As in `hlo_categories`.") \
    HLO_FIGURE_COLUMNS(X) \
    X(scope, TEXT, SAME, "Where in the program it was traced: transformations and named scopes, joined by `/`.") \
    X(source, TEXT, SAME, "The file and line that it came from.")

struct hlo_ops_row {
    HLO_OPS_COLUMNS(ROW_FIELD)
};

// Fills in the HLO_FIGURE_COLUMNS of a row.
#define SET_HLO_FIGURES(row, totals) \
    ((row)->calls = compiled_calls(totals), \
     (row)->self_ns = (totals)->device_calls ? (totals)->device_self_ns : (totals)->host_self_ns, \
     (row)->flops = (totals)->flops ? (totals)->flops : UNKNOWN, \
     (row)->accessed_bytes = (totals)->bytes_accessed ? (totals)->bytes_accessed : UNKNOWN)

extern const struct analysis hlo_ops_analysis;
