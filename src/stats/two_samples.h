// Whether and by how much two samples differ. `a` is the baseline and `b` the candidate; neither is empty.
// A figure that is not defined is NaN.
#pragma once

#include "stats/distribution.h"

#include <stdint.h>

struct welch {
    double difference, low, high; // the mean of b less that of a, and its 95% interval
    double t, freedom, p;
};

struct welch welch_test(const struct distribution *a, const struct distribution *b);

struct rank_test {
    double u;        // the pairs in which a is greater, with ties as halves
    double p;        // two-sided: exact, ties included, for up to 100 values in all; otherwise p_normal
    double p_normal; // corrected for ties and continuity
    double delta;    // Cliff's; positive if b is greater
};

// The test of Mann and Whitney.
struct rank_test rank_test(struct heap *heap, struct sorted_reals a, struct sorted_reals b);
// The least p that it can give for samples of these sizes.
double rank_test_least_p(size_t a_count, size_t b_count);
// "negligible", "small", "medium" or "large".
const char *delta_word(double delta);

// The median of the differences b - a over all pairs, in linear time.
double median_shift(struct sorted_reals a, struct sorted_reals b);

// Adjusts a family of p-values in place, by Holm's method.
void holm_adjust(struct heap *heap, double *p, size_t count);

// The draws depend only on the samples' sizes, so they are kept from one call to the next. Start as `{.heap = heap}`.
struct bootstrap {
    struct heap *heap;
    size_t a_count, b_count;
    struct resample *resamples;
};

struct ratio {
    double value, low, high;
};

// The median of b over that of a. It has a 95% interval if both have five values or more, and all are positive.
struct ratio median_ratio(struct bootstrap *bootstrap, struct sorted_reals a, struct sorted_reals b);
