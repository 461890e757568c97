// Figures as text, the same in every locale.
#pragma once

#include "output/style.h"
#include "table/table.h"

// For people: three significant digits and a unit, such as "4.12 ms" or "1.50 GB".
void add_duration(struct buffer *out, struct style style, int64_t ns);
void add_size(struct buffer *out, int64_t bytes);
void add_rough_count(struct buffer *out, int64_t count); // "41.2 M"
void add_count(struct buffer *out, int64_t count);       // "41,204,118"
// "1 worker", "8 workers".
void add_counted(struct buffer *out, int64_t count, const char *noun);

// A cell that is neither null nor text: for people, or exactly. An exact date is ISO 8601, in UTC.
void add_readable_cell(struct buffer *out, struct style style, enum column_type type, int64_t cell);
void add_exact_cell(struct buffer *out, enum column_type type, int64_t cell);
