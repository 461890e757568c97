// The columns that text takes, in a process whose own locale is "C".
#include "output/style.h"
#include "unit.h"

#include <locale.h>

TEST(wide_and_combining_characters_are_known_without_changing_the_locale)
{
    assert_int_equal(text_width(BYTES("a矩…")), 4);
    assert_int_equal(text_width(BYTES("\u0e01\u0e31")), 1); // a Thai consonant and its vowel sign
    assert_int_equal(text_width(BYTES("\u2705")), 2);
    assert_int_equal(text_width(BYTES("\U0010fffe")), 1); // no character
    assert_ptr_equal(uselocale((locale_t)0), LC_GLOBAL_LOCALE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_and_combining_characters_are_known_without_changing_the_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
