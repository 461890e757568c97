// Converts tokens to values. Times and integers come from the decimal digits: a double has too few bits for either.
#include "io/json/token.h"

#include "base/arith.h"
#include "base/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// ---- Numbers

struct json_decimal {
    bool negative;
    struct bytes whole, fraction;
    int64_t exponent;
};

static struct bytes take_digits(struct bytes *text)
{
    struct bytes digits = {text->data, 0};
    while (digits.size < text->size && is_digit(text->data[digits.size]))
        digits.size++;
    *text = bytes_after(*text, digits.size);
    return digits;
}

static bool take_char(struct bytes *text, char c)
{
    bool found = text->size && text->data[0] == c;
    *text = bytes_after(*text, found);
    return found;
}

static bool split(struct bytes text, struct json_decimal *decimal)
{
    *decimal = (struct json_decimal){.negative = take_char(&text, '-')};
    decimal->whole = take_digits(&text);
    if (!decimal->whole.size || (decimal->whole.size > 1 && decimal->whole.data[0] == '0'))
        return false;
    if (take_char(&text, '.') && !(decimal->fraction = take_digits(&text)).size)
        return false;
    if (take_char(&text, 'e') || take_char(&text, 'E')) {
        bool negative = !take_char(&text, '+') && take_char(&text, '-');
        struct bytes digits = take_digits(&text);
        if (!digits.size)
            return false;
        for (size_t i = 0; i < digits.size; i++)
            decimal->exponent = min_i64(decimal->exponent * 10 + (digits.data[i] - '0'), INT32_MAX);
        decimal->exponent *= negative ? -1 : 1;
    }
    return !text.size;
}

bool json_is_number(struct bytes text)
{
    struct json_decimal decimal;
    return split(text, &decimal);
}

static bool split_token(const struct json_token *token, struct json_decimal *decimal)
{
    return token->type <= JSON_NUMBER && split(json_bytes(token), decimal);
}

static int64_t digit_count(const struct json_decimal *decimal)
{
    return (int64_t)(decimal->whole.size + decimal->fraction.size);
}

// Digits are counted from the first that is written, and are 0 beyond either end.
static int digit_at(const struct json_decimal *decimal, int64_t index)
{
    int64_t whole = (int64_t)decimal->whole.size;
    if (index < 0 || index >= digit_count(decimal))
        return 0;
    return (index < whole ? decimal->whole.data[index] : decimal->fraction.data[index - whole]) - '0';
}

// The value of the digits before `point`. Fails on overflow.
static bool whole_part(const struct json_decimal *decimal, int64_t point, int64_t *value)
{
    *value = 0;
    for (int64_t i = 0; i < point && (*value || i < digit_count(decimal)); i++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, digit_at(decimal, i), value))
            return false;
    return true;
}

bool json_to_integer_slowly(const struct json_token *token, int64_t *value)
{
    struct json_decimal decimal;
    if (!split_token(token, &decimal))
        return false;
    int64_t point = (int64_t)decimal.whole.size + decimal.exponent, magnitude;
    for (int64_t i = max_i64(point, 0); i < digit_count(&decimal); i++)
        if (digit_at(&decimal, i))
            return false;
    if (!whole_part(&decimal, point, &magnitude))
        return false;
    *value = decimal.negative ? -magnitude : magnitude;
    return true;
}

bool json_to_time_slowly(const struct json_token *token, struct fine_time *time)
{
    struct json_decimal decimal;
    if (!split_token(token, &decimal))
        return false;
    int64_t point = (int64_t)decimal.whole.size + decimal.exponent + 3, ns;
    if (!whole_part(&decimal, point, &ns) || ns >= TIME_LIMIT_NS)
        return false;
    int32_t ps = digit_at(&decimal, point) * 100 + digit_at(&decimal, point + 1) * 10 + digit_at(&decimal, point + 2) +
                 (digit_at(&decimal, point + 3) >= 5);
    ns += ps / 1000;
    ps %= 1000;
    if (!decimal.negative)
        *time = (struct fine_time){ns, ps};
    else
        *time = ps ? (struct fine_time){-ns - 1, 1000 - ps} : (struct fine_time){-ns, 0};
    return ns < TIME_LIMIT_NS;
}

bool json_to_real(const struct json_token *token, double *value)
{
    static const double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    enum { SIGNIFICANT_DIGITS = 40 };
    struct json_decimal decimal;
    if (!split_token(token, &decimal))
        return false;
    int64_t count = digit_count(&decimal), mantissa;
    if (!decimal.exponent && count < (int64_t)COUNT_OF(powers_of_ten) && whole_part(&decimal, count, &mantissa)) {
        *value = (double)mantissa / powers_of_ten[decimal.fraction.size]; // both are exact, so the quotient rounds once
    } else {
        // Written again without a point, whose spelling strtod would take from the locale.
        int64_t first = 0;
        while (first < count && !digit_at(&decimal, first))
            first++;
        char text[SIGNIFICANT_DIGITS + 24];
        for (int i = 0; i < SIGNIFICANT_DIGITS; i++)
            text[i] = (char)('0' + digit_at(&decimal, first + i));
        long long exponent = (int64_t)decimal.whole.size + decimal.exponent - first - SIGNIFICANT_DIGITS;
        snprintf(text + SIGNIFICANT_DIGITS, sizeof text - SIGNIFICANT_DIGITS, "e%lld", exponent);
        *value = strtod(text, NULL);
    }
    if (decimal.negative)
        *value = -*value;
    return isfinite(*value);
}

// ---- Strings

static bool read_unit(struct bytes text, uint32_t *unit)
{
    if (text.size < 6 || !bytes_starts(text, "\\u"))
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        char c = text.data[i], letter = (char)(c | 0x20);
        if (!is_digit(c) && (letter < 'a' || letter > 'f'))
            return false;
        *unit = *unit << 4 | (uint32_t)(is_digit(c) ? c - '0' : letter - 'a' + 10);
    }
    return true;
}

size_t json_unescape(struct bytes text, uint32_t *character)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = text.size >= 2 ? memchr(letters, text.data[1], sizeof letters - 1) : NULL;
    if (letter) {
        *character = (unsigned char)meanings[letter - letters];
        return 2;
    }
    uint32_t low;
    if (!read_unit(text, character))
        return 0;
    if (!utf16_is_high(*character) || !read_unit(bytes_after(text, 6), &low) || !utf16_is_low(low))
        return 6;
    *character = utf16_join(*character, low);
    return 12;
}

bool json_string_is(const struct json_token *token, struct bytes ascii)
{
    struct bytes text = json_bytes(token);
    if (!json_is_string(token) || !token->escaped)
        return json_is_string(token) && bytes_equal(text, ascii);
    size_t matched = 0;
    for (; text.size && matched < ascii.size; matched++) {
        uint32_t character;
        size_t size = text.data[0] == '\\' ? json_unescape(text, &character) : 0;
        if ((size ? character : (unsigned char)text.data[0]) != (unsigned char)ascii.data[matched])
            return false;
        text = bytes_after(text, size ? size : 1);
    }
    return !text.size && matched == ascii.size;
}

static void decode_escaped(struct bytes text, struct buffer *out)
{
    for (const char *backslash; (backslash = memchr(text.data, '\\', text.size));) {
        struct bytes before = bytes_between(text.data, backslash);
        utf8_add_valid(out, before);
        text = bytes_after(text, before.size);
        uint32_t character;
        size_t size = json_unescape(text, &character);
        utf8_add(out, !size ? '\\' : character ? character : UTF8_REPLACEMENT);
        text = bytes_after(text, size ? size : 1);
    }
    utf8_add_valid(out, text);
}

// The quick case, which covers tensor shapes and types: ASCII without escapes. For any other text it adds nothing, and
// returns false.
static bool add_compact_ascii(struct bytes text, struct buffer *out)
{
    if (!vec_reserve(out->heap, out, text.size))
        return false;
    char *to = out->items + out->count;
    bool in_string = false, is_plain = true;
    for (size_t i = 0; i < text.size; i++) {
        signed char c = (signed char)text.data[i];
        *to = c;
        in_string ^= c == '"';
        is_plain &= (c > 0) & (c != '\\');
        to += in_string | (c > ' ');
    }
    out->count = is_plain ? (size_t)(to - out->items) : out->count;
    return is_plain;
}

static void add_compact(struct bytes text, struct buffer *out)
{
    if (add_compact_ascii(text, out))
        return;
    size_t start = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (in_string && c == '\\') {
            i++;
        } else if (c == '"') {
            in_string = !in_string;
        } else if (!in_string && json_is_space(c)) {
            utf8_add_valid(out, (struct bytes){text.data + start, i - start});
            start = i + 1;
        }
    }
    utf8_add_valid(out, bytes_after(text, start));
}

void json_decode(const struct json_token *token, struct buffer *out)
{
    if (token->type == JSON_ARRAY || token->type == JSON_OBJECT)
        add_compact(json_bytes(token), out);
    else if (token->escaped)
        decode_escaped(json_bytes(token), out);
    else
        utf8_add_valid(out, json_bytes(token));
}
