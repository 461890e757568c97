// Levels that change over time: a load is the exact level, and a curve is a level in equal buckets, for a chart.
#pragma once

#include "analyze/context.h"
#include "base/intervals.h"

// ---- Loads

struct load_change {
    int64_t time_ns;
    double amount;
};

// A sum over time: each item adds its amount from its start to its end, as a running kernel or a queued launch does.
// A zeroed load is empty. Add items in any order, settle (sort) it, and then take its stretches.
struct load {
    VEC(struct load_change) rises, falls;
};

// An item that ends before it starts, as a skewed clock makes it, takes its amount away meanwhile.
static inline void load_add(struct heap *heap, struct load *load, int64_t start_ns, int64_t end_ns, double amount)
{
    if (vec_reserve(heap, &load->falls, 1) && vec_push(heap, &load->rises, (struct load_change){start_ns, amount}))
        vec_push(heap, &load->falls, (struct load_change){end_ns, amount});
}

void load_settle(struct heap *heap, struct load *load);
void load_free(struct heap *heap, struct load *load);

// A time in which the sum does not change. Start as `{0}`.
struct stretch {
    struct interval time;
    double level; // at least 0
    double sum;
    size_t risen, fallen;
};

// Moves on to the next stretch. They run without gaps from the first change to the last.
bool load_next(const struct load *load, struct stretch *stretch);

// ---- Curves

enum { MOST_BUCKETS = 500 };

// The columns that a curve's table starts with. Workers have their own buckets, so their rows never combine.
#define CURVE_COLUMNS(X) RUN_COLUMN(X) X(worker, TEXT, KEY, "The worker's name.")
#define BUCKET_COLUMN(X) X(time_ns, TIME, KEY, "When the bucket starts.")
#define CURVE_DETAILS \
    "Time is divided into at most 500 equal buckets. Where consecutive buckets have the same values, only the first " \
    "and the last are listed."

struct bucket {
    double most; // NaN while the level is not known
    double area; // the integral of the level, over ns
};

// A level thinned to few enough buckets for a chart. Each bucket keeps its maximum, so no peak is lost.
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
