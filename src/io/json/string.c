// The contents of strings.
#include "base/utf8.h"
#include "io/json/cursor.h"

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

// Shapes and types, which are most of what is made compact: ASCII without escapes. Adds nothing of any other text.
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
