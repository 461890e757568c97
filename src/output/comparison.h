// A diff for people: the change of the whole, notes on how to read it, and then what grew, shrank, appeared and
// vanished.
#pragma once

#include "compare/diff.h"
#include "output/style.h"

// With at most `limit` rows under each heading.
void comparison_write(const struct diff *diff, struct style style, bool markdown, size_t limit, struct buffer *out);
// What the whole is of: "A step", "The run" or "The profile".
const char *comparison_subject(const struct diff *diff);

// What a reader must know to understand the figures, in sentences that every format shows.
struct comparison_notes {
    const char *basis;          // what the figures are
    VEC(const char *) cautions; // what they leave out, or take for granted
};

// They live on the heap, and hold text from the input as it is.
struct comparison_notes comparison_notes_of(struct heap *heap, const struct diff *diff, struct style style);
// "+4.12 ms (+3.1%)".
void add_diff_growth(struct buffer *out, struct style style, const struct diff *diff, const struct movement *movement);
