// The loops that touch every byte, once for each instruction set. All give the same answers.
// The text must end in a NUL that JSON_PADDING readable bytes follow.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct json_cursor;
struct json_parser;
struct json_record;

struct json_scanner {
    const char *name;
    // The first quote, backslash or NUL at or after `text`.
    const char *(*string_stop)(const char *text);
    // Checks an array that holds only arrays, unsigned integers and strings without escapes, as tensor shapes do, and
    // nests at most `most_depth` deep. Returns its end, or null for any other text.
    const char *(*plain_array_end)(const char *text, int most_depth);
    // Reads the object at the cursor by a layout that the parser has learnt. Returns its end, or null if none fits.
    const char *(*match)(struct json_parser *parser, const struct json_cursor *cursor, struct json_record *record);
};

// Those that this CPU can run, fastest first. Null past the last, which is "scalar".
const struct json_scanner *json_scanner_at(size_t index);
// Null if this CPU has none of that name.
const struct json_scanner *json_scanner_named(const char *name);

extern const struct json_scanner json_scanner_avx2, json_scanner_neon, json_scanner_scalar;

// What each scanner makes of 64 bytes of text: bit i describes byte i.
struct byte_classes {
    uint64_t quote, digit, zero, comma;
    uint64_t open, close; // square brackets
    uint64_t space;       // JSON's four kinds
    uint64_t stop;        // a backslash or a NUL
};
