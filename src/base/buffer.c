// Formatting into a buffer: vsnprintf measures first, and then writes in place.
#include "base/buffer.h"

#include <stdio.h>

void buffer_deinit(struct buffer *buffer) { vec_free(buffer->heap, buffer); }

void buffer_add_integer(struct buffer *buffer, long long value)
{
    char digits[24], *end = digits + sizeof digits, *p = end;
    unsigned long long rest = value < 0 ? -(unsigned long long)value : (unsigned long long)value;
    do
        *--p = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--p = '-';
    buffer_add(buffer, bytes_between(p, end));
}

void buffer_repeat(struct buffer *buffer, const char *text, size_t times)
{
    for (size_t i = 0; i < times; i++)
        buffer_add_text(buffer, text);
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int size = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    if (size > 0 && vec_reserve(buffer->heap, buffer, (size_t)size + 1))
        buffer->count += (size_t)vsnprintf(buffer->items + buffer->count, (size_t)size + 1, format, arguments);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
    if (!vec_reserve(buffer->heap, buffer, 1))
        return "";
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}
