// Welch's t-test, the Mann-Whitney U test, the Hodges-Lehmann shift, Holm's correction and a percentile bootstrap.
#include "stats/two_samples.h"

#include "base/sort.h"
#include "base/splitmix.h"

#include <math.h>

enum { MOST_FOR_EXACT = 100, RESAMPLES = 10000, LEAST_FOR_BOOTSTRAP = 5 };

struct welch welch_test(const struct distribution *a, const struct distribution *b)
{
    struct welch welch = {b->mean - a->mean, NAN, NAN, NAN, NAN, NAN};
    double n = (double)a->values.count, m = (double)b->values.count;
    double of_a = a->variance / n, of_b = b->variance / m, variance = of_a + of_b;
    if (!(variance > 0) || isinf(variance))
        return welch;
    welch.t = welch.difference / sqrt(variance);
    welch.freedom = 1 / (pow(of_a / variance, 2) / (n - 1) + pow(of_b / variance, 2) / (m - 1));
    welch.p = student_p(welch.t, welch.freedom);
    double margin = student_t975(welch.freedom) * sqrt(variance);
    welch.low = welch.difference - margin;
    welch.high = welch.difference + margin;
    return welch;
}

// ---- Ranks

// Counts the subsets of `size` ranks by their sum. The ranks rise, and are doubled so that those of ties are whole.
static double exact_p(struct heap *heap, const size_t *ranks, size_t count, size_t size, size_t observed)
{
    size_t width = 2 * count * size + 1;
    double *ways = HEAP_ARRAY(heap, double, (size + 1) * width), below = 0, above = 0, all = 0;
    if (!ways)
        return NAN;
    ways[0] = 1;
    for (size_t i = 0; i < count; i++)
        for (size_t taken = min_size(i + 1, size); taken && taken + count - i > size; taken--)
            for (size_t sum = 0; sum <= (taken - 1) * ranks[i]; sum++)
                ways[taken * width + sum + ranks[i]] += ways[(taken - 1) * width + sum];
    for (size_t sum = 0; sum < width; sum++) {
        double subsets = ways[size * width + sum];
        below += sum <= observed ? subsets : 0;
        above += sum >= observed ? subsets : 0;
        all += subsets;
    }
    heap_free(heap, ways);
    return fmin(1, 2 * fmin(below, above) / all);
}

struct rank_test rank_test(struct heap *heap, struct sorted_reals a, struct sorted_reals b)
{
    size_t ranks[MOST_FOR_EXACT] = {0}, count = a.count + b.count, a_ranks = 0;
    double ties = 0, total = (double)count, pairs = (double)a.count * (double)b.count;
    for (size_t i = 0, j = 0; i + j < count;) {
        double value = j == b.count || (i < a.count && a.items[i] < b.items[j]) ? a.items[i] : b.items[j];
        size_t start = i + j, a_start = i;
        while (i < a.count && a.items[i] == value)
            i++;
        while (j < b.count && b.items[j] == value)
            j++;
        size_t rank = start + i + j + 1;
        for (size_t k = start; k < min_size(i + j, MOST_FOR_EXACT); k++)
            ranks[k] = rank;
        a_ranks += (i - a_start) * rank;
        double tied = (double)(i + j - start);
        ties += tied * tied * tied - tied;
    }
    struct rank_test test = {.u = (double)(a_ranks - a.count * (a.count + 1)) / 2};
    double variance = pairs / 12 * (total + 1 - ties / (total * (total - 1)));
    test.delta = 1 - 2 * test.u / pairs;
    test.p = test.p_normal = variance > 0 ? fmin(1, erfc((fabs(test.u - pairs / 2) - 0.5) / sqrt(2 * variance))) : 1;
    if (count <= MOST_FOR_EXACT) // either sample gives the same p, and the smaller gives it sooner
        test.p = a.count <= b.count ? exact_p(heap, ranks, count, a.count, a_ranks)
                                    : exact_p(heap, ranks, count, b.count, count * (count + 1) - a_ranks);
    return test;
}

double rank_test_least_p(size_t a_count, size_t b_count)
{
    double p = 2;
    for (size_t i = 1; i <= a_count && p > 0; i++)
        p *= (double)i / (double)(b_count + i);
    return p;
}

const char *delta_word(double delta)
{
    double size = fabs(delta);
    return size < 0.147 ? "negligible" : size < 0.33 ? "small" : size < 0.474 ? "medium" : "large";
}

// ---- The shift

static size_t differences_up_to(struct sorted_reals a, struct sorted_reals b, double bound)
{
    size_t count = 0;
    for (size_t j = 0, i = 0; j < b.count; j++) {
        while (i < a.count && b.items[j] - a.items[i] > bound)
            i++;
        count += a.count - i;
    }
    return count;
}

#define SIGN_BIT (UINT64_C(1) << 63)

// Maps integers to doubles so that order is kept, from -infinity to infinity.
static double real_at(uint64_t place)
{
    uint64_t bits = place & SIGN_BIT ? place ^ SIGN_BIT : ~place;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Bisects over all doubles, so the answer is one of the differences exactly.
static double nth_difference(struct sorted_reals a, struct sorted_reals b, size_t index)
{
    uint64_t low = UINT64_C(0x000fffffffffffff), high = ~low;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (differences_up_to(a, b, real_at(middle)) > index)
            high = middle;
        else
            low = middle + 1;
    }
    return real_at(low) + 0.0;
}

double median_shift(struct sorted_reals a, struct sorted_reals b)
{
    size_t pairs = a.count * b.count;
    return (nth_difference(a, b, (pairs - 1) / 2) + nth_difference(a, b, pairs / 2)) / 2;
}

// ---- Many comparisons

static bool has_less_p(const void *a, const void *b, const void *context)
{
    const double *p = context;
    return p[*(const size_t *)a] < p[*(const size_t *)b];
}

void holm_adjust(struct heap *heap, double *p, size_t count)
{
    size_t *order = HEAP_ARRAY(heap, size_t, count);
    if (!order)
        return;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    sort_stable(heap, order, count, sizeof *order, has_less_p, p);
    double most = 0;
    for (size_t i = 0; i < count; i++)
        p[order[i]] = most = fmin(1, fmax(most, (double)(count - i) * p[order[i]]));
    heap_free(heap, order);
}

// ---- The bootstrap

// As the samples are sorted, a resample's median needs only the two middle ones of the indexes that were drawn.
struct resample {
    size_t of_a[2], of_b[2];
};

static void draw_middle(uint64_t *state, uint32_t *drawn, size_t count, size_t *middle)
{
    memset(drawn, 0, count * sizeof *drawn);
    for (size_t i = 0; i < count; i++)
        drawn[splitmix_next(state) % count]++;
    size_t index = 0, passed = drawn[0];
    for (size_t side = 0; side < 2; side++) {
        while (passed <= (count - 1 + side) / 2)
            passed += drawn[++index];
        middle[side] = index;
    }
}

static bool draw_resamples(struct bootstrap *bootstrap, size_t a_count, size_t b_count)
{
    if (bootstrap->a_count == a_count && bootstrap->b_count == b_count)
        return true;
    if (!bootstrap->resamples)
        bootstrap->resamples = HEAP_ARRAY(bootstrap->heap, struct resample, RESAMPLES);
    uint32_t *drawn = HEAP_ARRAY(bootstrap->heap, uint32_t, max_size(a_count, b_count));
    if (!drawn || !bootstrap->resamples)
        return false;
    uint64_t state = 1;
    for (size_t i = 0; i < RESAMPLES; i++) {
        draw_middle(&state, drawn, bootstrap->a_count = a_count, bootstrap->resamples[i].of_a);
        draw_middle(&state, drawn, bootstrap->b_count = b_count, bootstrap->resamples[i].of_b);
    }
    heap_free(bootstrap->heap, drawn);
    return true;
}

struct ratio median_ratio(struct bootstrap *bootstrap, struct sorted_reals a, struct sorted_reals b)
{
    double baseline = reals_quantile(a, 0.5);
    struct ratio ratio = {baseline != 0 ? reals_quantile(b, 0.5) / baseline : NAN, NAN, NAN};
    if (min_size(a.count, b.count) < LEAST_FOR_BOOTSTRAP || a.items[0] <= 0 || b.items[0] <= 0 ||
        !draw_resamples(bootstrap, a.count, b.count))
        return ratio;
    double *ratios = HEAP_ARRAY(bootstrap->heap, double, RESAMPLES);
    if (!ratios)
        return ratio;
    for (size_t i = 0; i < RESAMPLES; i++) {
        const struct resample *drawn = &bootstrap->resamples[i];
        ratios[i] =
            (b.items[drawn->of_b[0]] + b.items[drawn->of_b[1]]) / (a.items[drawn->of_a[0]] + a.items[drawn->of_a[1]]);
    }
    struct sorted_reals sorted = reals_sort(bootstrap->heap, ratios, RESAMPLES);
    ratio.low = reals_quantile(sorted, 0.025);
    ratio.high = reals_quantile(sorted, 0.975);
    heap_free(bootstrap->heap, ratios);
    return ratio;
}
