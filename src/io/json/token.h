// A JSON value as it stands in the text, and its conversions.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the scanner reads text as little-endian words"
#endif

enum json_type {
    JSON_STRING,
    JSON_RAW, // a string whose bytes stand for themselves: a bare word, or a repaired name
    JSON_NUMBER,
    JSON_WORD, // true, false, null, NaN, Infinity or -Infinity
    JSON_ARRAY,
    JSON_OBJECT,
};

// It points into text that is followed by JSON_PADDING readable bytes.
struct json_token {
    const char *text; // a string's is without its quotes
    uint32_t size;
    uint8_t type;
    uint8_t whole_digits; // before the point, of a number that has no sign and no exponent; otherwise 0
    bool escaped;         // a string with a backslash
};

enum { JSON_PADDING = 128 };

static inline bool json_is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

static inline struct bytes json_bytes(const struct json_token *token)
{
    return (struct bytes){token->text, token->size};
}
static inline bool json_is_string(const struct json_token *token) { return token->type <= JSON_RAW; }

// Whether all of `text` is one JSON number.
bool json_is_number(struct bytes text);
// Whether the token is a string that decodes to `ascii`.
bool json_string_is(const struct json_token *token, struct bytes ascii);
// Appends a string's contents as valid UTF-8, or any other value's text without white space between its tokens.
// An unknown escape stays as its two characters. NUL, lone surrogates and invalid bytes become U+FFFD.
void json_decode(const struct json_token *token, struct buffer *out);
// Decodes the escape at the start of `text`, and returns its length, or 0 if JSON has no such escape.
// A surrogate pair is joined; a lone surrogate is returned as it is.
size_t json_unescape(struct bytes text, uint32_t *character);

// These accept a number, or a string that holds exactly one. An integer may be spelled 12.0 or 1.2e1.
bool json_to_integer_slowly(const struct json_token *token, int64_t *value);
bool json_to_real(const struct json_token *token, double *value);

// A time, exact to the picosecond: `ns` is rounded down, and `ps` is the rest, from 0 to 999.
struct fine_time {
    int64_t ns;
    int32_t ps;
};

// Every valid time is nearer to zero than this.
#define TIME_LIMIT_NS ((int64_t)1 << 62)

// The general case of json_to_time.
bool json_to_time_slowly(const struct json_token *token, struct fine_time *time);

// The value of 1 to 8 digits, by three multiplications on one word (SWAR).
static ALWAYS_INLINE uint64_t json_short_digits(const char *text, unsigned count)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word = (word << (64 - 8 * count)) & 0x0f0f0f0f0f0f0f0f;
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return word * (10000ULL << 32 | 1) >> 32;
}

// The value of 1 to 16 digits.
static ALWAYS_INLINE uint64_t json_digits(const char *text, unsigned count)
{
    if (count <= 8)
        return json_short_digits(text, count);
    return json_short_digits(text, count - 8) * 100000000 + json_short_digits(text + count - 8, 8);
}

static ALWAYS_INLINE bool json_to_integer(const struct json_token *token, int64_t *value)
{
    if (UNLIKELY(token->whole_digits != token->size || token->size - 1 >= 16))
        return json_to_integer_slowly(token, value);
    *value = (int64_t)json_digits(token->text, token->size);
    return true;
}

// Reads microseconds from their decimal digits, rounding to picoseconds with halves away from zero.
static ALWAYS_INLINE bool json_to_time(const struct json_token *token, struct fine_time *time)
{
    unsigned whole = token->whole_digits, rest = token->size - whole; // the point and the decimals
    if (UNLIKELY(whole - 1 >= 16 || rest > 4))
        return json_to_time_slowly(token, time);
    static const uint32_t decimals_mask[] = {0, 0, 0x0f, 0x0f0f, 0x0f0f0f};
    uint32_t decimals;
    memcpy(&decimals, token->text + whole + 1, sizeof decimals);
    decimals &= decimals_mask[rest];
    uint32_t fraction_ns = (decimals & 0xff) * 100 + (decimals >> 8 & 0xff) * 10 + (decimals >> 16);
    uint64_t ns = json_digits(token->text, whole) * 1000 + fraction_ns;
    *time = (struct fine_time){(int64_t)ns, 0};
    return ns < (uint64_t)TIME_LIMIT_NS;
}
