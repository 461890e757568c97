// Follows RFC 3629: overlong forms, surrogates and values past U+10FFFF are invalid.
#include "base/utf8.h"

static bool is_surrogate(uint32_t character) { return utf16_is_high(character) || utf16_is_low(character); }

size_t utf8_decode(struct bytes text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *p = (const unsigned char *)text.data;
    *character = p[0] < 0x80 ? p[0] : UTF8_REPLACEMENT;
    if (p[0] < 0xc2 || p[0] > 0xf4)
        return 1;
    size_t size = 2 + (size_t)(p[0] >= 0xe0) + (size_t)(p[0] >= 0xf0);
    if (size > text.size)
        return 1;
    uint32_t value = p[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((p[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (p[i] & 0x3fU);
    }
    if (value < least[size] || value > 0x10ffff || is_surrogate(value))
        return 1;
    *character = value;
    return size;
}

size_t utf8_encode(uint32_t character, char *out)
{
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    if (is_surrogate(character))
        character = UTF8_REPLACEMENT;
    size_t size = 2 + (size_t)(character >= 0x800) + (size_t)(character >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)((0xff00U >> size) | character);
    return size;
}

void utf8_add(struct buffer *out, uint32_t character)
{
    char encoded[4];
    buffer_add(out, (struct bytes){encoded, utf8_encode(character, encoded)});
}

void utf8_add_valid(struct buffer *out, struct bytes text)
{
    while (text.size) {
        size_t ascii = 0;
        while (ascii < text.size && (signed char)text.data[ascii] > 0)
            ascii++;
        buffer_add(out, (struct bytes){text.data, ascii});
        text = bytes_after(text, ascii);
        if (text.size) {
            uint32_t character;
            text = bytes_after(text, utf8_decode(text, &character));
            utf8_add(out, character ? character : UTF8_REPLACEMENT);
        }
    }
}

struct bytes utf8_valid_copy(struct heap *heap, struct bytes text)
{
    struct buffer copy = {.heap = heap};
    utf8_add_valid(&copy, text);
    return bytes_of(buffer_text(&copy));
}
