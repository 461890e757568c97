// What was allocated when each device's memory was at its peak.
#pragma once

#include "analyze/analysis.h"

#define MEMORY_AT_PEAK_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(path, PATH, KEY, \
      "The ops that allocated it, from the outermost down, joined by `;`. `(allocated earlier)` is the rest of the " \
      "peak, and null is outside any op.") \
    X(live_bytes, BYTES, MEAN, "What they had allocated and was not yet released.") \
    X(share_pct, PERCENT, MEAN, "Its share of the peak.") \
    X(allocations, COUNT, MEAN, "In how many pieces.") \
    X(peak_time_ns, TIME, MIN, "When the peak was first reached.")

struct memory_at_peak_row {
    MEMORY_AT_PEAK_COLUMNS(ROW_FIELD)
};

extern const struct analysis memory_at_peak_analysis;
