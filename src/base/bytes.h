// A borrowed run of bytes, which need not end in NUL, and the ways to compare, trim and split it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

struct bytes {
    const char *data;
    size_t size;
};

// A borrowed list of strings.
struct texts {
    const char *const *items;
    size_t count;
};

#define BYTES(literal) ((struct bytes){(literal), sizeof(literal) - 1})
// The two arguments of a "%.*s".
#define BYTES_ARG(b) (int)(b).size, (b).data

static inline bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }
static inline struct bytes bytes_of(const char *text) { return (struct bytes){text, strlen(text)}; }

static inline struct bytes bytes_between(const char *start, const char *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

static inline struct bytes bytes_after(struct bytes b, size_t count)
{
    return (struct bytes){b.data + count, b.size - count};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(struct bytes b, const char *text) { return bytes_equal(b, bytes_of(text)); }

// As bytes_is, without regard to ASCII case.
static inline bool bytes_is_caseless(struct bytes b, const char *text)
{
    return b.size == strlen(text) && (b.size == 0 || strncasecmp(b.data, text, b.size) == 0);
}

static inline bool bytes_starts(struct bytes b, const char *prefix)
{
    size_t size = strlen(prefix);
    return b.size >= size && memcmp(b.data, prefix, size) == 0;
}

static inline bool bytes_ends(struct bytes b, const char *suffix)
{
    size_t size = strlen(suffix);
    return b.size >= size && memcmp(b.data + b.size - size, suffix, size) == 0;
}

// Removes `suffix` if it is there, and says whether it was.
static inline bool bytes_drop_suffix(struct bytes *b, const char *suffix)
{
    if (!bytes_ends(*b, suffix))
        return false;
    b->size -= strlen(suffix);
    return true;
}

// Less the spaces, tabs and line breaks at both ends.
static inline struct bytes bytes_trim(struct bytes b)
{
    while (b.size && memchr(" \t\r\n", b.data[b.size - 1], 4))
        b.size--;
    while (b.size && memchr(" \t\r\n", b.data[0], 4))
        b = bytes_after(b, 1);
    return b;
}

// Takes what comes before the next `separator`, or all that is left. False once `rest` has given its last part.
static inline bool bytes_split(struct bytes *rest, char separator, struct bytes *part)
{
    if (!rest->data)
        return false;
    const char *found = memchr(rest->data, separator, rest->size);
    *part = found ? bytes_between(rest->data, found) : *rest;
    *rest = found ? bytes_after(*rest, part->size + 1) : (struct bytes){NULL, 0};
    return true;
}

// The first occurrence of `text`, or null.
static inline const char *bytes_find(struct bytes b, const char *text)
{
    return b.size ? memmem(b.data, b.size, text, strlen(text)) : NULL;
}

static inline size_t bytes_trailing_digits(struct bytes b)
{
    size_t count = 0;
    while (count < b.size && is_digit(b.data[b.size - 1 - count]))
        count++;
    return count;
}
