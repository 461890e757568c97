// The length of each stream's queue over time.
#pragma once

#include "analyze/analysis.h"
#include "analyze/curve.h"
#include "analyze/device/streams.h"

#define QUEUE_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    STREAM_COLUMNS(X) \
    BUCKET_COLUMN(X) \
    X(max_length, COUNT, MAX, "The most events that waited at once in it.") \
    X(mean_length, REAL, MEAN, "How many did on average.")

struct queue_curve_row {
    QUEUE_CURVE_COLUMNS(ROW_FIELD)
};

extern const struct analysis queue_curve_analysis;
