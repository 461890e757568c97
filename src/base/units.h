// Amounts in the units that suit them, the same in every locale.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

// For people: three significant digits and a unit, such as "4.12 ms" or "1.50 GB".
void add_three_digits(struct buffer *out, double value, const char *unit);
void add_time(struct buffer *out, int64_t ns, bool unicode);
void add_size(struct buffer *out, int64_t bytes);
void add_rough_count(struct buffer *out, int64_t count); // "41.2 M"
void add_count(struct buffer *out, int64_t count);       // "41,204,118"
// "1 worker", "8 workers".
void add_counted(struct buffer *out, int64_t count, const char *noun);
