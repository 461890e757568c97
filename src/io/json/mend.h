// Mends the slips of programs that print JSON with format strings, where the text can mean only one thing.
#pragma once

#include "io/json/cursor.h"

// Reads the object or array at the cursor, and replaces the contents of `out` with a copy that the relaxed parser
// accepts. Inside an object it mends
//   a decimal comma:                    "dur": 2,5   becomes  "dur": 2.5
//   a value that was left out:          "group": ,   becomes  "group": null,
//   a key that lacks its opening quote: tid": 0      becomes  "tid": 0
// After JSON_OK, `*copy` is a cursor at the start of the copy, with the settings of the other.
enum json_status json_mend(struct json_cursor *cursor, struct buffer *out, struct json_cursor *copy);

// Pads the text so that it can be parsed, and points the cursor at it. False when the heap fails.
bool json_point_at(struct json_cursor *cursor, struct buffer *text);
