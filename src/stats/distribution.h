// What one sample says: quantiles, mean, spread, outliers and drift. A figure that is not defined is NaN.
#pragma once

#include "base/heap.h"

#include <stdint.h>

// Finite values, borrowed, in rising order.
struct sorted_reals {
    const double *items;
    size_t count;
};

struct sorted_reals reals_sort(struct heap *heap, double *values, size_t count);
// Interpolated at index q * (count - 1).
double reals_quantile(struct sorted_reals values, double q);

struct distribution {
    struct sorted_reals values;
    double mean, variance;      // the variance divides by count - 1
    double median, mad;         // the median absolute deviation, unscaled
    double mean_low, mean_high; // the mean's 95% interval
    size_t outlier_count;
};

struct distribution distribution_of(struct heap *heap, struct sorted_reals values);
// Whether it lies more than ten robust standard deviations from the median.
bool distribution_is_outlier(const struct distribution *distribution, double value);
// Spearman's correlation of the values with their places; `in_order` holds the same values.
double distribution_drift(const struct distribution *distribution, const double *in_order);

// Student's t: the two-sided p of a statistic, and the statistic whose p is 0.05.
double student_p(double t, double freedom);
double student_t975(double freedom);

// ---- Cheaper summaries of a few figures

// Sorts the values. Of an even number it is the lower middle one; of none, 0.
int64_t median_of(struct heap *heap, int64_t *values, size_t count);

// A mean and the spread around it, a value at a time. `{.count = n}` has seen n zeros.
struct running_mean {
    size_t count;
    double mean, squares; // the summed squares of the distances from the mean
};

void running_mean_add(struct running_mean *mean, double value);
// The standard error of the mean, of two values or more.
double running_mean_error(const struct running_mean *mean);
