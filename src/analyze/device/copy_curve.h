// The bandwidth of copies over time.
#pragma once

#include "analyze/analysis.h"
#include "analyze/curve.h"
#include "analyze/device/streams.h"

#define COPY_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    COPY_KIND_COLUMN(X) \
    BUCKET_COLUMN(X) \
    X(max_gbps, REAL, MAX, "The highest sum of the bandwidths of the copies that ran at once in it, in GB/s.") \
    X(mean_gbps, REAL, MEAN, "What was moved in it over its length.")

struct copy_curve_row {
    COPY_CURVE_COLUMNS(ROW_FIELD)
};

extern const struct analysis copy_curve_analysis;
