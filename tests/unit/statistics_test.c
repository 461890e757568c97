#include "base/splitmix.h"
#include "base/text.h"
#include "corpus.h"
#include "stats/two_samples.h"

#include <stdlib.h>

static struct sorted_reals draw(struct heap *heap, uint64_t *seed, size_t count, int64_t bound)
{
    double *values = HEAP_ARRAY(heap, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(random_below(seed, bound) - bound / 2) / 10; // NOLINT(bugprone-integer-division)
    return reals_sort(heap, values, count);
}

// Of the pooled values, those whose bit is set are the first sample.
static double u_of_split(const double *pooled, size_t count, unsigned split)
{
    double u = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            if ((split >> i & 1) && !(split >> j & 1))
                u += (pooled[i] > pooled[j]) + 0.5 * (pooled[i] == pooled[j]);
    return u;
}

TEST(the_exact_test_equals_trying_every_split)
{
    uint64_t seed = 7;
    for (int round = 0; round < 150; round++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        struct sorted_reals a = draw(&heap, &seed, 1 + random_below(&seed, 5), 6);
        struct sorted_reals b = draw(&heap, &seed, 1 + random_below(&seed, 5), 9);
        double pooled[10], below = 0, above = 0, all = 0;
        size_t count = a.count + b.count;
        memcpy(pooled, a.items, a.count * sizeof(double));
        memcpy(pooled + a.count, b.items, b.count * sizeof(double));
        double observed = u_of_split(pooled, count, (1U << a.count) - 1);
        for (unsigned split = 0; split < 1U << count; split++) {
            if ((size_t)__builtin_popcount(split) != a.count)
                continue;
            below += u_of_split(pooled, count, split) <= observed;
            above += u_of_split(pooled, count, split) >= observed;
            all++;
        }
        struct rank_test test = rank_test(&heap, a, b);
        assert_near(test.u, observed, "u");
        assert_near(test.p, fmin(1, 2 * fmin(below, above) / all), "p");
        assert_near(rank_test_least_p(a.count, b.count), 2 / all, "the least p");
    }
}

TEST(the_shift_is_the_median_of_all_differences)
{
    uint64_t seed = 11;
    for (int round = 0; round < 100; round++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        struct sorted_reals a = draw(&heap, &seed, 1 + random_below(&seed, 12), 50);
        struct sorted_reals b = draw(&heap, &seed, 1 + random_below(&seed, 12), 500);
        double differences[144];
        for (size_t i = 0; i < a.count * b.count; i++)
            differences[i] = b.items[i / a.count] - a.items[i % a.count];
        assert_near(median_shift(a, b), reals_quantile(reals_sort(&heap, differences, a.count * b.count), 0.5),
                    "shift");
    }
}

TEST(student_has_its_closed_forms)
{
    for (int i = 0; i < 30; i++) {
        double t = 0.01 * pow(1.5, i);
        assert_near(student_p(t, 1), 2 * atan(1 / t) / M_PI, "p with one degree");
        assert_near(student_p(-t, 2), 2 / (2 + t * t + t * sqrt(2 + t * t)), "p with two degrees");
    }
    assert_near(student_t975(1), tan(0.475 * M_PI), "t");
}

TEST(student_matches_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    for (struct csv csv = corpus_csv(&heap, "statistics/student.csv"); csv_next(&csv);) {
        double freedom = real_of(&csv, "df");
        assert_near(student_t975(freedom), real_of(&csv, "t975"), "t975");
        assert_near(student_p(0.5, freedom), real_of(&csv, "p_at_0.5"), "p at 0.5");
        assert_near(student_p(2, freedom), real_of(&csv, "p_at_2"), "p at 2");
        assert_near(student_p(10, freedom), real_of(&csv, "p_at_10"), "p at 10");
    }
}

static struct sorted_reals sample_of(struct heap *heap, struct bytes name, const char *group)
{
    VEC(double) values = {0};
    for (struct csv csv = corpus_csv(heap, "statistics/samples.csv"); csv_next(&csv);)
        if (bytes_equal(field_of(&csv, "case"), name) && bytes_is(field_of(&csv, "group"), group))
            vec_push(heap, &values, real_of(&csv, "value"));
    return reals_sort(heap, values.items, values.count);
}

TEST(the_normal_approximation_matches_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    for (struct csv csv = corpus_csv(&heap, "statistics/pairs.csv"); csv_next(&csv);) {
        struct bytes name = field_of(&csv, "case");
        struct rank_test test = rank_test(&heap, sample_of(&heap, name, "a"), sample_of(&heap, name, "b"));
        assert_near(test.p_normal, real_of(&csv, "p_normal"), heap_text(&heap, name));
    }
}

TEST(holm_matches_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    double p[64], expected[64];
    struct csv csv = corpus_csv(&heap, "statistics/adjust.csv");
    for (bool more = csv_next(&csv); more;) {
        size_t count = 0;
        do {
            p[count] = real_of(&csv, "p");
            expected[count++] = real_of(&csv, "holm");
        } while ((more = csv_next(&csv)) && real_of(&csv, "index") > 0);
        holm_adjust(&heap, p, count);
        for (size_t i = 0; i < count; i++)
            assert_near(p[i], expected[i], "the adjusted p");
    }
}

TEST(random_numbers_match_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    for (struct csv csv = corpus_csv(&heap, "statistics/random.csv"); csv_next(&csv);) {
        uint64_t seed = strtoull(heap_text(&heap, csv_field(&csv, 0)), NULL, 10), generator = seed;
        for (int i = 1; i <= 3; i++)
            assert_int_equal(splitmix_next(&generator), strtoull(heap_text(&heap, csv_field(&csv, i)), NULL, 10));
        uint32_t digits[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
        splitmix_shuffle(&seed, digits, COUNT_OF(digits));
        for (size_t i = 0; i < COUNT_OF(digits); i++)
            assert_int_equal(digits[i], csv_field(&csv, 4).data[2 * i] - '0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_test_equals_trying_every_split),
        cmocka_unit_test(the_shift_is_the_median_of_all_differences),
        cmocka_unit_test(student_has_its_closed_forms),
        cmocka_unit_test(student_matches_the_corpus),
        cmocka_unit_test(the_normal_approximation_matches_the_corpus),
        cmocka_unit_test(holm_matches_the_corpus),
        cmocka_unit_test(random_numbers_match_the_corpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
