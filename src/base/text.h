// Comparing and reading words and numbers, the same in every locale.
#pragma once

#include "base/bytes.h"

#include <stdint.h>

// Orders runs of digits by their value, so that "rank2" comes before "rank10". Gives 0 only for equal bytes.
int text_compare_natural(struct bytes a, struct bytes b);
// Reads a whole decimal integer with an optional '-'. Fails on anything else, and on overflow.
bool text_to_integer(struct bytes text, int64_t *value);
// Whether any of the shell patterns matches.
bool globs_match(struct texts globs, const char *text);

// Finds the known word that is nearest to a mistyped one. Start as `{.typed = word}` and offer each known word.
struct nearest {
    struct bytes typed;
    const char *word; // null until something is offered
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *word);
// Whether the best word is near enough to be what was meant.
bool nearest_is_close(const struct nearest *nearest);
