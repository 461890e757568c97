// Figures as text, the same in every locale.
#pragma once

#include "base/numbers.h"
#include "model/samples.h"
#include "output/style.h"
#include "table/table.h"

void add_duration(struct buffer *out, struct style style, int64_t ns);

// A cell that is neither null nor text: for people, or exactly. An exact date is ISO 8601, in UTC.
void add_readable_cell(struct buffer *out, struct style style, enum column_type type, int64_t cell);
void add_exact_cell(struct buffer *out, enum column_type type, int64_t cell);
// Exactly, with as many decimals as it takes.
void add_microseconds(struct buffer *out, int64_t ns);

// The weight of some stacks, for people.
void add_weight(struct buffer *out, struct style style, enum weight_unit unit, int64_t weight);
