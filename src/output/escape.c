// Quotes CSV as RFC 4180 does, and puts a backslash before Markdown's punctuation.
#include "output/escape.h"

#include "output/style.h"

void add_csv_field(struct buffer *out, struct bytes text)
{
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++)
        quoted |= (text.data[i] == ',') | (text.data[i] == '"') | (text.data[i] == '\n') | (text.data[i] == '\r');
    buffer_repeat(out, "\"", quoted);
    for (const char *quote; quoted && (quote = memchr(text.data, '"', text.size));) {
        buffer_add(out, bytes_between(text.data, quote + 1));
        buffer_add_char(out, '"');
        text = bytes_between(quote + 1, text.data + text.size);
    }
    buffer_add(out, text);
    buffer_repeat(out, "\"", quoted);
}

bool looks_like_formula(struct bytes text) { return text.size && text.data[0] && strchr("=+-@\t\r", text.data[0]); }

void add_markdown_text(struct buffer *out, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {.heap = out->heap};
    text_add_printable(&printable, text);
    VEC_EACH (c, &printable) {
        buffer_repeat(out, "\\", strchr("\\`*_[]<>|&~$#!@", *c) != NULL);
        buffer_add_char(out, *c);
    }
}
