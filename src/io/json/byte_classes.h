// 64 bytes of text as bit masks: bit i describes byte i. Private to the scanners.
#pragma once

#include <stdint.h>

struct byte_classes {
    uint64_t quote, digit, zero, comma;
    uint64_t open, close; // square brackets
    uint64_t space;       // JSON's four kinds
    uint64_t stop;        // a backslash or a NUL
};
