// The sort, on random runs, and the order of names.
#include "base/sort.h"
#include "base/text.h"
#include "unit.h"

struct item {
    int64_t key, place;
};

static bool key_before(const void *a, const void *b, __attribute__((unused)) const void *context)
{
    return ((const struct item *)a)->key < ((const struct item *)b)->key;
}

TEST(sorting_is_stable_and_loses_nothing)
{
    enum { MOST_ITEMS = 700 };
    CLEANUP(heap_deinit) struct heap heap = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        struct item items[MOST_ITEMS];
        int64_t keys[MOST_ITEMS], count = random_below(&seed, MOST_ITEMS), run = 1 + random_below(&seed, 200), key = 0;
        for (int64_t i = 0; i < count; i++) {
            key = random_below(&seed, run) ? key + random_below(&seed, 3) : random_below(&seed, 100);
            items[i] = (struct item){keys[i] = key, i};
        }
        sort_stable(&heap, items, (size_t)count, sizeof *items, key_before, NULL);
        for (int64_t i = 0; i < count; i++) {
            assert_int_equal(items[i].key, keys[items[i].place]);
            assert_true(!i || items[i - 1].key < items[i].key ||
                        (items[i - 1].key == items[i].key && items[i - 1].place < items[i].place));
        }
    }
}

TEST(names_sort_by_the_value_of_their_digits)
{
    static const char *const rising[] = {"", "9", "a", "a2", "a2b", "a10", "a99999999999999999999998", "ab"};
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            int order = text_compare_natural(bytes_of(rising[i]), bytes_of(rising[j]));
            assert_int_equal(compare_i64(order, 0), compare_i64((int64_t)i, (int64_t)j));
        }
    }
    assert_int_not_equal(text_compare_natural(BYTES("a02"), BYTES("a2")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable_and_loses_nothing),
        cmocka_unit_test(names_sort_by_the_value_of_their_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
