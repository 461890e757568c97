// Writing text as a JSON string. It is apart from token.h, whose names clash with Jansson's.
#pragma once

#include "base/buffer.h"

// In quotes. Invalid UTF-8 is replaced, and every control character is an escape.
void add_json_string(struct buffer *out, struct bytes text);
