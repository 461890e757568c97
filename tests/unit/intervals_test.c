// Interval arithmetic against a version that looks at every instant.
#include "base/intervals.h"
#include "unit.h"

enum { SPAN_NS = 120, SETS = 4, ROUNDS = 3000 };

struct sample {
    struct intervals set;
    bool holds[SPAN_NS];
};

static void fill(struct heap *heap, uint64_t *seed, struct sample *sample)
{
    *sample = (struct sample){0};
    for (int64_t count = random_below(seed, 12); count > 0; count--) {
        int64_t start = random_below(seed, SPAN_NS), end = min_i64(SPAN_NS, start + random_below(seed, 20));
        intervals_add(heap, &sample->set, start, end);
        for (int64_t t = start; t < end; t++)
            sample->holds[t] = true;
    }
    intervals_normalize(heap, &sample->set);
}

static struct interval random_window(uint64_t *seed)
{
    int64_t start = random_below(seed, SPAN_NS);
    return (struct interval){start, start + random_below(seed, SPAN_NS - start + 1)};
}

TEST(lengths_count_each_instant_once)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        struct sample a, b;
        fill(&heap, &seed, &a);
        fill(&heap, &seed, &b);
        struct interval window = random_window(&seed);
        int64_t length = 0, within = 0, shared = 0;
        for (int64_t t = 0; t < SPAN_NS; t++) {
            length += a.holds[t];
            within += a.holds[t] && t >= window.start_ns && t < window.end_ns;
            shared += a.holds[t] && b.holds[t];
        }
        assert_int_equal(intervals_length(&a.set), length);
        assert_int_equal(intervals_length_within(&a.set, window), within);
        struct interval_sums ruler = interval_sums_of(&heap, a.set);
        assert_int_equal(interval_sums_length(&ruler), length);
        assert_int_equal(interval_sums_within(&ruler, window), within);
        struct intervals rest = intervals_without(&heap, &a.set, &b.set);
        assert_int_equal(intervals_length(&rest), length - shared);
        for (int64_t t = 0; t < SPAN_NS; t++)
            assert_int_equal(intervals_length_within(&rest, (struct interval){t, t + 1}), a.holds[t] && !b.holds[t]);
        for (size_t i = 1; i < a.set.count; i++)
            assert_true(a.set.items[i - 1].end_ns < a.set.items[i].start_ns);
    }
}

TEST(each_instant_goes_to_the_first_set_that_holds_it)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        struct sample samples[SETS];
        const struct intervals *sets[SETS];
        for (int i = 0; i < SETS; i++) {
            fill(&heap, &seed, &samples[i]);
            sets[i] = &samples[i].set;
        }
        struct interval window = random_window(&seed);
        int64_t shares[SETS], expected[SETS + 1] = {0};
        for (int64_t t = window.start_ns; t < window.end_ns; t++) {
            int first = 0;
            while (first < SETS && !samples[first].holds[t])
                first++;
            expected[first]++;
        }
        intervals_apportion(sets, SETS, window, shares);
        assert_memory_equal(shares, expected, sizeof shares);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_count_each_instant_once),
        cmocka_unit_test(each_instant_goes_to_the_first_set_that_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
