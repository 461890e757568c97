// regcomp writes out every counted repeat, so ((a{200}){200}){200} takes it gigabytes. Such patterns never reach it.
#include "base/regex.h"

#include "base/arith.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>

enum { MOST_ADDED_PARTS = 1000, MOST_NESTING = 64 };

struct regex {
    regex_t compiled;
    struct heap *heap;
};

// The last character of the bracket expression that starts there.
static const char *bracket_end(const char *at)
{
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++) {
        const char *close =
            *at == '[' && at[1] && strchr(":.=", at[1]) ? strstr(at + 2, (char[]){at[1], ']', 0}) : NULL;
        at = close ? close + 1 : at;
    }
    return *at ? at : at - 1;
}

// How many copies of its operand the interval "{least,most}" stands for. `*at` moves to its last character.
static int64_t interval_copies(const char **at)
{
    size_t size = strspn(*at + 1, "0123456789,");
    const char *comma = memchr(*at, ',', size + 1);
    int64_t least = min_i64(strtoll(*at + 1, NULL, 10), INT32_MAX);
    int64_t most = !comma ? least : is_digit(comma[1]) ? strtoll(comma + 1, NULL, 10) : least + 1;
    *at += size + ((*at)[size + 1] == '}');
    return max_i64(most, 1);
}

// Whether the pattern, with its repeats written out, is not much longer than it looks.
static bool is_small(const char *pattern)
{
    int64_t sizes[MOST_NESTING] = {0}, operand = 0, added = 0; // of the open groups; of what a repeat would copy
    size_t depth = 0;
    for (const char *at = pattern; *at && added <= MOST_ADDED_PARTS; at++) {
        if (*at == '(') {
            if (++depth == MOST_NESTING)
                return false;
            sizes[depth] = operand = 0;
        } else if (*at == ')' && depth) {
            operand = sizes[depth--];
            sizes[depth] += operand;
        } else if (strchr("{+*?", *at)) {
            int64_t copies = *at == '{' ? interval_copies(&at) : *at == '+' ? 2 : 1;
            int64_t more = min_i64(multiply_saturating(operand, copies - 1), INT32_MAX);
            added += more;
            operand += more + 1;
            sizes[depth] += more + 1;
        } else {
            at = *at == '[' ? bracket_end(at) : at + (*at == '\\' && at[1]);
            sizes[depth] += operand = 1;
        }
    }
    return added <= MOST_ADDED_PARTS;
}

static void free_compiled(void *compiled) { regfree(compiled); }

struct error *regex_compile(struct heap *heap, const char *pattern, const struct regex **regex)
{
    if (!is_small(pattern))
        return error_usage("it is too large: repeats may add at most %d parts, and groups may nest at most %d deep",
                           MOST_ADDED_PARTS, MOST_NESTING - 1);
    struct regex *made = HEAP_ARRAY(heap, struct regex, 1);
    int code = made ? regcomp(&made->compiled, pattern, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;
    if (code == REG_ESPACE || (!code && !heap_at_deinit(heap, free_compiled, &made->compiled)))
        return error_no_memory();
    if (code) {
        char reason[128];
        regerror(code, &made->compiled, reason, sizeof reason);
        return error_usage("%s", reason);
    }
    made->heap = heap;
    *regex = made;
    return NULL;
}

// glibc reports a lack of memory as "no match", and only errno tells the two apart.
bool regex_matches(const struct regex *regex, const char *text)
{
    errno = 0;
    int code = regexec(&regex->compiled, text, 0, NULL, 0);
    if (code == REG_ESPACE || (code && errno == ENOMEM))
        heap_fail(regex->heap);
    return code == 0;
}
