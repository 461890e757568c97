// Numbers as text, the same in every locale: exactly, for programs, and rounded with a unit, for people.
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

#include <stdint.h>

// ---- Real numbers, spelled as Python spells them

enum { DECIMAL_MOST_BYTES = 32 };

// Takes a JSON number as the nearest double, and writes the fewest digits that give that double again: "44.456",
// "1000.0", "1e-06". Returns their length, or 0 if the number is too large for a double.
size_t decimal_respell(struct bytes literal, char *out);
// The same, from a finite double.
size_t decimal_spell(double value, char *out);

// ---- Amounts in the units that suit them

// Three significant digits and a unit, such as "4.12 ms" or "1.50 GB".
void add_three_digits(struct buffer *out, double value, const char *unit);
void add_time(struct buffer *out, int64_t ns, bool unicode);
void add_size(struct buffer *out, int64_t bytes);
void add_rough_count(struct buffer *out, int64_t count); // "41.2 M"
void add_count(struct buffer *out, int64_t count);       // "41,204,118"
// "1 worker", "8 workers".
void add_counted(struct buffer *out, int64_t count, const char *noun);
