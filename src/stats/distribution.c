// Robust figures come from the sorted values, and Student's t from the incomplete beta function.
#include "stats/distribution.h"

#include "base/sort.h"

#include <math.h>

// 1.4826 MAD estimates a normal sample's standard deviation.
#define OUTLIER_MADS 14.826

static bool real_is_less(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const double *)a < *(const double *)b;
}

struct sorted_reals reals_sort(struct heap *heap, double *values, size_t count)
{
    sort_stable(heap, values, count, sizeof *values, real_is_less, NULL);
    return (struct sorted_reals){values, count};
}

double reals_quantile(struct sorted_reals values, double q)
{
    if (!values.count)
        return NAN;
    double place = q * (double)(values.count - 1);
    size_t below = (size_t)place, above = min_size(below + 1, values.count - 1);
    return values.items[below] + (values.items[above] - values.items[below]) * (place - (double)below);
}

static double median_deviation(struct heap *heap, struct sorted_reals values, double median)
{
    double *deviations = HEAP_ARRAY(heap, double, values.count);
    if (!deviations)
        return NAN;
    for (size_t i = 0; i < values.count; i++)
        deviations[i] = fabs(values.items[i] - median);
    double mad = reals_quantile(reals_sort(heap, deviations, values.count), 0.5);
    heap_free(heap, deviations);
    return mad;
}

struct distribution distribution_of(struct heap *heap, struct sorted_reals values)
{
    struct distribution d = {values, NAN, NAN, reals_quantile(values, 0.5), NAN, NAN, NAN, 0};
    if (!values.count)
        return d;
    // Sums are taken about the median, so that a large offset costs no digits and equal values have no variance.
    double count = (double)values.count, sum = 0, squares = 0;
    for (size_t i = 0; i < values.count; i++)
        sum += values.items[i] - d.median;
    d.mean = d.median + sum / count;
    d.mad = median_deviation(heap, values, d.median);
    for (size_t i = 0; i < values.count; i++) {
        squares += (values.items[i] - d.mean) * (values.items[i] - d.mean);
        d.outlier_count += distribution_is_outlier(&d, values.items[i]);
    }
    if (values.count > 1) {
        d.variance = squares / (count - 1);
        double margin = student_t975(count - 1) * sqrt(d.variance / count);
        d.mean_low = d.mean - margin;
        d.mean_high = d.mean + margin;
    }
    return d;
}

bool distribution_is_outlier(const struct distribution *distribution, double value)
{
    return distribution->mad > 0 && fabs(value - distribution->median) > OUTLIER_MADS * distribution->mad;
}

static size_t count_below(struct sorted_reals values, double value, bool or_equal)
{
    size_t low = 0;
    for (size_t high = values.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (or_equal ? values.items[middle] <= value : values.items[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double distribution_drift(const struct distribution *distribution, const double *in_order)
{
    struct sorted_reals values = distribution->values;
    double centre = ((double)values.count - 1) / 2, product = 0, places = 0, ranks = 0;
    for (size_t i = 0; i < values.count; i++) {
        size_t ends = count_below(values, in_order[i], false) + count_below(values, in_order[i], true);
        double place = (double)i - centre, rank = ((double)ends - 1) / 2 - centre;
        product += place * rank;
        places += place * place;
        ranks += rank * rank;
    }
    return values.count > 2 && ranks > 0 ? product / sqrt(places * ranks) : NAN;
}

// ---- Student's t

static double off_zero(double value) { return fabs(value) < 1e-300 ? 1e-300 : value; }

// The continued fraction of the incomplete beta function, by Lentz's method.
static double beta_fraction(double a, double b, double x)
{
    double c = 1, d = 1 / off_zero(1 - (a + b) * x / (a + 1)), value = d;
    for (int step = 2; step < 100000; step++) {
        double m = floor(step / 2.0);
        double term = step % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                               : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        d = 1 / off_zero(1 + term * d);
        c = off_zero(1 + term / c);
        value *= c * d;
        if (step % 2 && fabs(c * d - 1) < 1e-15)
            break;
    }
    return value;
}

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

double student_p(double t, double freedom)
{
    if (t == 0 || isinf(t * t))
        return t == 0;
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t), rest = t * t / (freedom + t * t);
    double front = exp(log_gamma(a + b) - log_gamma(a) - log_gamma(b) - a * log1p(t * t / freedom) + b * log(rest));
    return x < (a + 1) / (a + b + 2) ? front * beta_fraction(a, b, x) / a : 1 - front * beta_fraction(b, a, rest) / b;
}

double student_t975(double freedom)
{
    double low = 1.9, high = 13; // the values for infinite freedom, and for 1
    for (int i = 0; i < 52; i++) {
        double middle = (low + high) / 2;
        *(student_p(middle, freedom) > 0.05 ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

// ---- Cheaper summaries

static bool integer_is_less(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

int64_t median_of(struct heap *heap, int64_t *values, size_t count)
{
    sort_stable(heap, values, count, sizeof *values, integer_is_less, NULL);
    return count ? values[(count - 1) / 2] : 0;
}

// Welford's algorithm.
void running_mean_add(struct running_mean *mean, double value)
{
    double distance = value - mean->mean;
    mean->mean += distance / (double)++mean->count;
    mean->squares += distance * (value - mean->mean);
}

double running_mean_error(const struct running_mean *mean)
{
    return sqrt(mean->squares / (double)(mean->count - 1) / (double)mean->count);
}
