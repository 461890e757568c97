// Time and bytes by collective operation.
#pragma once

#include "analyze/analysis.h"

#define COLLECTIVES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The collective op, or `(unattributed)` for communication kernels that belong to none.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(bytes, BYTES, SUM, "The size of its inputs; null if the trace does not say.") \
    X(total_ns, DURATION, SUM, "The time when one of its kernels ran or, for a call without any, the op itself.")

struct collectives_row {
    COLLECTIVES_COLUMNS(ROW_FIELD)
};

extern const struct analysis collectives_analysis;
