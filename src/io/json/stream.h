// Reads a JSON document of any size piece by piece, holding only the piece in hand.
//
// Each call gives JSON_OK, JSON_BAD with `cursor.problem`, or JSON_MORE if the text ended first.
#pragma once

#include "io/json/cursor.h"
#include "io/source.h"

struct json_stream {
    struct source *source;
    struct buffer text;
    struct json_cursor cursor;
    bool ended; // the source has no more
};

// When the heap fails the text seems to end.
void json_stream_init(struct json_stream *stream, struct source *source, struct heap *heap,
                      const struct json_scanner *scanner);
void json_stream_deinit(struct json_stream *stream);
uint64_t json_stream_offset(const struct json_stream *stream);

// The next character after white space, which stays unread. NUL at the end.
char json_stream_peek(struct json_stream *stream);
// Reads `c` if it comes next.
bool json_stream_take(struct json_stream *stream, char c);
// A token holds until the next call. It is at most 64 MiB long.
enum json_status json_stream_value(struct json_stream *stream, struct json_token *value);
enum json_status json_stream_skip(struct json_stream *stream);

// After json_stream_take of '{' or '[': whether a member or an element follows, whose value is to be read next.
// Start with `*status` JSON_OK and `first` true. False at the closing bracket, which is read, or on failure.
bool json_stream_member(struct json_stream *stream, bool first, struct json_token *key, enum json_status *status);
bool json_stream_element(struct json_stream *stream, bool first, enum json_status *status);
