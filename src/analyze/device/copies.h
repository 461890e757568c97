// The size and bandwidth of copies, by direction.
#pragma once

#include "analyze/analysis.h"
#include "analyze/device/streams.h"

#define COPIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    COPY_KIND_COLUMN(X) \
    X(calls, COUNT, SUM, "How many there were.") \
    X(bytes, BYTES, SUM, "What they moved, where the trace says.") \
    X(total_ns, DURATION, SUM, "Their durations.") \
    X(gbps, REAL, DERIVED, "`bytes` over `sized_ns`, in GB/s.") \
    X(pageable_ns, DURATION, SUM, "The durations of those to or from host memory that is not pinned.") \
    X(sized_ns, DURATION, SUM, "Of those whose size is known.")

struct copies_row {
    COPIES_COLUMNS(ROW_FIELD)
};

extern const struct analysis copies_analysis;
