// Writes gzip, a piece at a time.
#pragma once

#include "base/buffer.h"

struct deflater;

// It lives on the heap. Null when that fails.
struct deflater *deflater_create(struct heap *heap);
// Appends as much of the compressed form as is ready; with the `last` piece, all the rest. A failure fails `out`'s
// heap.
void deflater_add(struct deflater *deflater, struct bytes piece, bool last, struct buffer *out);
