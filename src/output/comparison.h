// A diff for people: the change of the whole, and then what grew, shrank, appeared and vanished.
#pragma once

#include "compare/diff.h"
#include "output/style.h"

// With at most `limit` rows under each heading.
void comparison_write(const struct diff *diff, struct style style, bool markdown, size_t limit, struct buffer *out);
// "+4.12 ms (+3.1%)" or, for a share, "+3.1 points".
void add_change(struct buffer *out, struct style style, const struct diff *diff, const struct change *change);
