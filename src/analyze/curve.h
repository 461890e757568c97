// A level over time, thinned to few enough buckets for a chart. Each bucket keeps its maximum, so no peak is lost.
#pragma once

#include "analyze/context.h"
#include "analyze/load.h"

enum { MOST_BUCKETS = 500 };

// The columns that a curve's table starts with. Workers have their own buckets, so their rows never combine.
#define CURVE_COLUMNS(X) RUN_COLUMN(X) X(worker, TEXT, KEY, "The worker's name.")
#define BUCKET_COLUMN(X) X(time_ns, TIME, KEY, "When the bucket starts.")
#define CURVE_DETAILS \
    "Time is cut into at most 500 equal buckets. Of a stretch of equal buckets only the first and the last are " \
    "listed."

struct bucket {
    double most; // NaN while the level is not known
    double area; // the integral of the level, over ns
};

struct curve {
    struct interval extent;
    int64_t width_ns; // of a bucket: 1, 2 or 5 times a power of ten
    size_t count;
    struct bucket buckets[MOST_BUCKETS];
};

// The instant at which the extent ends is in the last bucket.
void curve_init(struct curve *curve, struct interval extent);
// The level during a time, which lies within the extent. One without length still counts for the maximum.
void curve_hold(struct curve *curve, struct interval time, double level);
// Makes the curve of a settled load, which is 0 before and after its items.
void curve_of_load(struct curve *curve, struct interval extent, const struct load *load);

static inline size_t curve_bucket_at(const struct curve *curve, int64_t time_ns)
{
    return min_size((size_t)((time_ns - curve->extent.start_ns) / curve->width_ns), curve->count - 1);
}

struct interval curve_bucket_time(const struct curve *curve, size_t index);
double curve_mean(const struct curve *curve, size_t index);
// Whether the bucket is at either end, or differs from a neighbour.
bool curve_turns_at(const struct curve *curve, size_t index);
