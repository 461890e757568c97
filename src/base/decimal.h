// Real numbers as text, spelled as Python spells them.
#pragma once

#include "base/bytes.h"

enum { DECIMAL_MOST_BYTES = 32 };

// Takes a JSON number as the nearest double, and writes the fewest digits that give that double again: "44.456",
// "1000.0", "1e-06". Returns their length, or 0 if the number is too large for a double.
size_t decimal_respell(struct bytes literal, char *out);
// The same, from a finite double.
size_t decimal_spell(double value, char *out);
