// A diff for people: the change of the whole, and then what grew, shrank, appeared and vanished.
#pragma once

#include "compare/diff.h"
#include "output/style.h"

// With at most `limit` rows under each heading.
void comparison_write(const struct diff *diff, struct style style, bool markdown, size_t limit, struct buffer *out);
// What the whole is of: "A step", "The run" or "The profile".
const char *comparison_subject(const struct diff *diff);
