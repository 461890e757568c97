// Copies runs of plain ASCII as they are, and decodes the rest a character at a time.
#include "io/json/quote.h"

#include "base/utf8.h"

void add_json_string(struct buffer *out, struct bytes text)
{
    buffer_add_char(out, '"');
    while (text.size) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] < 0x7f && text.data[plain] != '"' &&
               text.data[plain] != '\\')
            plain++;
        buffer_add(out, (struct bytes){text.data, plain});
        if (!(text = bytes_after(text, plain)).size)
            break;
        uint32_t c;
        text = bytes_after(text, utf8_decode(text, &c));
        if (c == '"' || c == '\\' || c == '\n' || c == '\t')
            buffer_format(out, "\\%c", c == '\n' ? 'n' : c == '\t' ? 't' : (char)c);
        else if (c < 0xa0 || character_moves_text(c))
            buffer_format(out, "\\u%04x", c);
        else
            utf8_add(out, c);
    }
    buffer_add_char(out, '"');
}
