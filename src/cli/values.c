// The values of options, as users type them.
#include "base/text.h"
#include "cli/command.h"

#include <ctype.h>
#include <stdlib.h>

const char *call_value(const struct call *call, const struct option *option)
{
    VEC_EACH (given, &call->given)
        if (given->option == option)
            return given->value;
    return NULL;
}

struct texts call_values(const struct call *call, const struct option *option)
{
    VEC(const char *) values = {0};
    VEC_EACH (given, &call->given)
        if (given->option == option)
            vec_push(call->heap, &values, given->value);
    return (struct texts){values.items, values.count};
}

struct error *call_integer(const struct call *call, const struct option *option, int64_t least, int64_t most,
                           int64_t *value)
{
    const char *text = call_value(call, option);
    if (!text || (text_to_integer(bytes_trim(bytes_of(text)), value) && *value >= least && *value <= most))
        return NULL;
    if (most == INT64_MAX)
        return error_usage("--%s needs a whole number of %lld or more, not '%s'", option->name, (long long)least, text);
    return error_usage("--%s needs a whole number from %lld to %lld, not '%s'", option->name, (long long)least,
                       (long long)most, text);
}

struct error *call_real(const struct call *call, const struct option *option, bool or_zero, double *value)
{
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes number = bytes_trim(bytes_of(text));
    if (strcmp(option->value, "PCT") == 0 && bytes_drop_suffix(&number, "%"))
        number = bytes_trim(number);
    char *end;
    *value = strtod(number.data, &end);
    if (number.size && end == number.data + number.size && strspn(number.data, "0123456789.eE+-") >= number.size &&
        isfinite(*value) && (*value > 0 || (or_zero && *value == 0)))
        return NULL;
    return error_usage("--%s needs a number %s, such as 2.5, not '%s'", option->name,
                       or_zero ? "of 0 or more" : "above 0", text);
}

struct error *call_duration(const struct call *call, const struct option *option, int64_t *ns)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"ns", 1},   {"us", 1e3L}, {"µs", 1e3L},   {"μs", 1e3L}, {"ms", 1e6L},
                 {"s", 1e9L}, {"m", 6e10L}, {"min", 6e10L}, {"h", 36e11L}};
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes rest = bytes_trim(bytes_of(text));
    char *end;
    long double amount = strtold(rest.data, &end);
    bool is_plain = end > rest.data && (size_t)(end - rest.data) == strspn(rest.data, "0123456789.");
    rest = bytes_trim(bytes_between(end, rest.data + rest.size));
    for (size_t i = 0; is_plain && i < COUNT_OF(units); i++) {
        if ((bytes_is_caseless(rest, units[i].name) || (!rest.size && amount == 0)) && amount * units[i].ns < 0x1p62L) {
            *ns = llroundl(amount * units[i].ns);
            return NULL;
        }
    }
    return error_usage("--%s needs a time with a unit, such as 1.5s, 1800ms or 250us, not '%s'", option->name, text);
}

struct error *call_ranges(const struct call *call, const struct option *option, struct ranges *ranges)
{
    VEC_EACH (given, &call->given)
        if (given->option == option && !ranges_read(call->heap, ranges, given->value))
            return error_usage("--%s needs numbers and rising ranges, such as 0-7,64, not '%s'", option->name,
                               given->value);
    return NULL;
}

struct error *call_pattern(const struct call *call, const struct option *option, const struct regex **pattern)
{
    const char *text = call_value(call, option);
    struct error *err = text ? regex_compile(call->heap, text, pattern) : NULL;
    if (err && err->kind == ERROR_USAGE)
        return error_prefix(err, "--%s '%s' is no regular expression that can be used", option->name, text);
    return err;
}

// As batch schedulers read them: K, M, G and T are powers of 1024, whether or not "B" or "iB" follows.
struct error *call_size(const struct call *call, const struct option *option, size_t *size_bytes)
{
    static const char prefixes[] = "KMGT";
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes rest = bytes_trim(bytes_of(text));
    char *end;
    double amount = strtod(rest.data, &end);
    bool is_plain = (size_t)(end - rest.data) == strspn(rest.data, "0123456789.");
    rest = bytes_trim(bytes_between(end, rest.data + rest.size));
    const char *prefix = rest.size ? strchr(prefixes, toupper((unsigned char)rest.data[0])) : NULL;
    rest = bytes_after(rest, prefix != NULL);
    amount = prefix ? ldexp(amount, 10 * (int)(prefix - prefixes + 1)) : 0;
    if (!is_plain || amount < 1 || amount > 0x1p62 ||
        (rest.size && !bytes_is_caseless(rest, "B") && !bytes_is_caseless(rest, "iB")))
        return error_usage("--%s needs a size with a unit, such as 500M or 1.5G, not '%s'", option->name, text);
    *size_bytes = (size_t)amount;
    return NULL;
}

struct error *call_choice(const struct call *call, const struct option *option, struct texts choices, int *index)
{
    const char *text = call_value(call, option);
    for (size_t i = 0; text && i < choices.count; i++) {
        if (bytes_is_caseless(bytes_trim(bytes_of(text)), choices.items[i])) {
            *index = (int)i;
            return NULL;
        }
    }
    return text ? error_unknown(call->heap, option->name, bytes_of(text), choices) : NULL;
}

struct error *error_unknown(struct heap *heap, const char *what, struct bytes word, struct texts known)
{
    struct nearest nearest = {.typed = word};
    struct buffer all = {.heap = heap};
    for (size_t i = 0; i < known.count; i++) {
        nearest_offer(&nearest, known.items[i]);
        buffer_format(&all, "%s%s", i ? ", " : "", known.items[i]);
    }
    if (nearest_is_close(&nearest))
        return error_usage("there is no %s '%.*s'; did you mean '%s'?", what, BYTES_ARG(word), nearest.word);
    return error_usage("there is no %s '%.*s'. There are: %s", what, BYTES_ARG(word), buffer_text(&all));
}
