// Writing text as a JSON string.
#pragma once

#include "base/buffer.h"

// In quotes. Invalid UTF-8 is replaced, and every control character is an escape.
void add_json_string(struct buffer *out, struct bytes text);
