// Regular expressions, against the C library's on random patterns, and on those that it cannot bound.
#include "base/buffer.h"
#include "base/regex.h"
#include "unit.h"

#include <regex.h>

static const char *pick(uint64_t *seed, const char *const *words, size_t count)
{
    return words[random_below(seed, (int64_t)count)];
}

static void compare(const char *pattern, uint64_t *seed, size_t outcomes[3])
{
    static const char *const letters[] = {"a", "a", "b", "b", "c", " ", "-", "]", "1", "\xc3\xa9"};
    CLEANUP(heap_deinit) struct heap heap = {0};
    regex_t theirs;
    const struct regex *ours;
    struct error *err = regex_compile(&heap, pattern, &ours);
    bool is_valid = regcomp(&theirs, pattern, REG_EXTENDED | REG_NOSUB) == 0;
    if (is_valid != !err)
        fail_msg("'%s' is %s", pattern, err ? err->message : "accepted");
    error_destroy(err);
    outcomes[2] += !is_valid;
    for (int round = 0; is_valid && round < 20; round++) {
        struct buffer text = {.heap = &heap};
        for (int64_t length = random_below(seed, 7); length > 0; length--)
            buffer_add_text(&text, pick(seed, letters, COUNT_OF(letters)));
        bool matches = regexec(&theirs, buffer_text(&text), 0, NULL, 0) == 0;
        if (matches != regex_matches(ours, buffer_text(&text)))
            fail_msg("'%s' on '%s' should give %d", pattern, buffer_text(&text), matches);
        outcomes[matches]++;
    }
    if (is_valid)
        regfree(&theirs);
}

// The anchors are outside any repeated group, as glibc gets some of those wrong.
TEST(random_patterns_agree_with_glibc)
{
#ifndef __GLIBC__
    skip();
#endif
    static const char *const anchors[] = {"", "", "", "^", "$", "\\b", "\\B", "\\<", "\\>"};
    static const char *const pieces[] = {
        "a", "a", "b",     "b",    "c",    ".",    "(",     "(",     ")",      ")",    "|",       "*",
        "+", "?", "{2}",   "{0}",  "{1,}", "{,2}", "{1,3}", "{2,1}", "(a|bc)", "(b*)", "[ab]",    "[^a]",
        "[", "]", "[a-c]", "[]-]", "-",    "\\w",  "\\S",   "\\.",   "{",      "}",    "[[.a.]]", "[[:digit:] ]"};
    uint64_t seed = 1;
    size_t outcomes[3] = {0};
    for (int round = 0; round < 20000; round++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        struct buffer pattern = {.heap = &heap};
        buffer_add_text(&pattern, pick(&seed, anchors, COUNT_OF(anchors)));
        for (int64_t length = random_below(&seed, 7); length > 0; length--)
            buffer_add_text(&pattern, pick(&seed, pieces, COUNT_OF(pieces)));
        buffer_add_text(&pattern, pick(&seed, anchors, COUNT_OF(anchors)));
        compare(buffer_text(&pattern), &seed, outcomes);
    }
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        assert_true(outcomes[i] > 1000);
}

static const char *repeated(struct heap *heap, const char *before, const char *middle, const char *after, size_t times)
{
    struct buffer text = {.heap = heap};
    buffer_repeat(&text, before, times);
    buffer_add_text(&text, middle);
    buffer_repeat(&text, after, times);
    return buffer_text(&text);
}

TEST(what_cannot_be_bounded_is_refused)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *cases[][2] = {{"((a{200}){200}){200}", "too large"},
                              {"a{1,200}{1,200}{1,200}", "too large"},
                              {"a{99999999999999999999}", "too large"},
                              {repeated(&heap, "a|", "a", "", 20000), "too large"},
                              {"(a*)*\\1b", "back-references"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct regex *regex;
        struct error *err = regex_compile(&heap, cases[i][0], &regex);
        assert_true(err && err->kind == ERROR_USAGE && strstr(err->message, cases[i][1]));
        error_destroy(err);
    }
}

// Each would take a backtracking matcher, or one that builds an automaton, longer than any test may run.
TEST(awkward_patterns_give_the_right_answer)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *patterns[] = {"(a+)+b",
                              "(a|aa)*b",
                              "((a*)*){40}b",
                              "(\\b|\\B|^|$){40}b",
                              "a(a|c){60}b",
                              "((){9999}){9999}b",
                              repeated(&heap, "(", "b", ")", 200000),
                              repeated(&heap, "(", "a*b", ")+", 40)};
    const char *without = repeated(&heap, "a", "", "", 20000), *with = repeated(&heap, "a", "b", "", 20000);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        const struct regex *regex;
        assert_null(regex_compile(&heap, patterns[i], &regex));
        assert_false(regex_matches(regex, without));
        assert_true(regex_matches(regex, with));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_patterns_agree_with_glibc),
        cmocka_unit_test(what_cannot_be_bounded_is_refused),
        cmocka_unit_test(awkward_patterns_give_the_right_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
