// UTF-8, one character at a time.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum { UTF8_REPLACEMENT = 0xfffd };

// Decodes the first character of `text`, which is not empty, and returns its length in bytes.
// A byte that starts no valid sequence is one UTF8_REPLACEMENT.
size_t utf8_decode(struct bytes text, uint32_t *character);
// Writes at most four bytes and returns their number. A surrogate is written as UTF8_REPLACEMENT.
size_t utf8_encode(uint32_t character, char *out);
void utf8_add(struct buffer *out, uint32_t character);
// Appends `text` with each invalid byte, and each NUL, replaced.
void utf8_add_valid(struct buffer *out, struct bytes text);

// The same, as a copy on the heap.
struct bytes utf8_valid_copy(struct heap *heap, struct bytes text);

// Whether it is one of those beyond ASCII that break lines or reorder text.
static inline bool character_moves_text(uint32_t c)
{
    return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static inline bool utf16_is_high(uint32_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
static inline bool utf16_is_low(uint32_t unit) { return unit >= 0xdc00 && unit < 0xe000; }
static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}
