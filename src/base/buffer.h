// Text that grows on a heap. Start one as `{.heap = heap}`. When the heap fails, what is added is lost.
#pragma once

#include "base/vec.h"

#include <stdarg.h>

struct buffer {
    struct heap *heap;
    char *items;
    size_t count, capacity;
};

void buffer_deinit(struct buffer *buffer);

static inline void buffer_add(struct buffer *buffer, struct bytes text)
{
    if (text.size && vec_reserve(buffer->heap, buffer, text.size)) {
        memcpy(buffer->items + buffer->count, text.data, text.size);
        buffer->count += text.size;
    }
}

static inline void buffer_add_text(struct buffer *buffer, const char *text) { buffer_add(buffer, bytes_of(text)); }
static inline void buffer_add_char(struct buffer *buffer, char c) { vec_push(buffer->heap, buffer, c); }
void buffer_add_integer(struct buffer *buffer, long long value);
void buffer_repeat(struct buffer *buffer, const char *text, size_t times);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

// Both are valid until the buffer changes.
static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return buffer->items ? (struct bytes){buffer->items, buffer->count} : BYTES("");
}
const char *buffer_text(struct buffer *buffer); // ends in NUL
