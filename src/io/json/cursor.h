// The relaxed JSON parser, on text that may stop anywhere.
//
// Beyond JSON it accepts one trailing comma in an object or array, NaN and Infinity, and any bytes in a string.
#pragma once

#include "io/json/scanner.h"
#include "io/json/token.h"

enum { JSON_MOST_DEPTH = 256 };

enum json_status {
    JSON_OK,
    JSON_MORE, // the text ended first
    JSON_BAD,  // the cursor is at the fault, and `problem` says what it is
};

struct json_cursor {
    const char *at, *end; // a NUL stands at `end`, and JSON_PADDING readable bytes follow it
    const struct json_scanner *scanner;
    int depth;       // how many objects and arrays are open around `at`
    bool bare_words; // take a value that is no JSON token, up to the next delimiter, as a string
    bool met_bare_word;
    const char *problem; // static text
};

// The `problem` when the limit on depth is what stopped the parser.
extern const char json_too_deep[];

static inline char json_skip_space(struct json_cursor *cursor)
{
    while (json_is_space(*cursor->at))
        cursor->at++;
    return *cursor->at;
}

// The status for a cursor that stands at something unexpected: JSON_MORE at the end, or else JSON_BAD.
enum json_status json_unexpected(struct json_cursor *cursor, const char *problem);

// Reads one whole value, which is checked however deep it is. After JSON_MORE, start again from the value's start.
enum json_status json_read_value(struct json_cursor *cursor, struct json_token *token);
// Reads `"key" :` and the white space around it.
enum json_status json_read_key(struct json_cursor *cursor, struct json_token *key);
// After a member's value: reads a comma, or stops before the closing brace.
enum json_status json_end_member(struct json_cursor *cursor);

enum json_expected {
    JSON_A_VALUE, // at the start, and after a key's colon
    JSON_AN_ELEMENT,
    JSON_A_KEY,
    JSON_A_COLON,
    JSON_A_SEPARATOR,
    JSON_REST_OF_VALUE, // of a string
    JSON_REST_OF_KEY,
};

// Checks and passes over a value of any size. Start with a zeroed skipper. After JSON_MORE the text before the cursor
// is no longer needed: call again with the rest and what follows it.
struct json_skipper {
    int depth;
    enum json_expected expected;
    uint64_t is_object[JSON_MOST_DEPTH / 64];
};

enum json_status json_skip(struct json_cursor *cursor, struct json_skipper *skipper);

// Walks the members or elements of an object or array that has been read whole. `key` is for objects, and may be null.
struct json_cursor json_enter(const struct json_token *token, const struct json_scanner *scanner);
bool json_next(struct json_cursor *inside, struct json_token *key, struct json_token *value);
// The last member of that name. False too if `object` is not an object.
bool json_member(const struct json_token *object, const struct json_scanner *scanner, const char *key,
                 struct json_token *value);
