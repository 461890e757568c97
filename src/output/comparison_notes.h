// What a reader must know to take a diff's figures rightly, in sentences that every format shows.
#pragma once

#include "compare/diff.h"
#include "output/style.h"

struct comparison_notes {
    const char *basis;          // what the figures are
    VEC(const char *) cautions; // what they leave out, or take for granted
};

// They live on the heap, and hold text from the input as it is.
struct comparison_notes comparison_notes_of(struct heap *heap, const struct diff *diff, struct style style);
// A time or a weight, in the diff's unit.
void add_diff_amount(struct buffer *out, struct style style, const struct diff *diff, double value);
// "+4.12 ms (+3.1%)".
void add_diff_growth(struct buffer *out, struct style style, const struct diff *diff, const struct movement *movement);
