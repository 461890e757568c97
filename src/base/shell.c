#include "base/shell.h"

void text_add_shell_word(struct buffer *out, struct bytes text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@%=";
    bool needs_quotes = !text.size;
    for (size_t i = 0; i < text.size; i++)
        needs_quotes |= !memchr(plain, text.data[i], sizeof plain - 1);
    buffer_repeat(out, "'", needs_quotes);
    for (size_t i = 0; i < text.size; i++)
        buffer_add(out, text.data[i] == '\'' ? BYTES("'\\''") : (struct bytes){text.data + i, 1});
    buffer_repeat(out, "'", needs_quotes);
}
