// Lists of whole numbers as users type them, such as "0-7,64".
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct ranges {
    struct range {
        int64_t first, last;
    } * items;
    size_t count, capacity;
};

// Adds those of the text. Fails on anything but numbers and rising ranges.
bool ranges_read(struct heap *heap, struct ranges *ranges, const char *text);
bool ranges_hold(const struct ranges *ranges, int64_t number);
