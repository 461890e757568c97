// CSV in memory, as programs and spreadsheets write it: with commas, semicolons or tabs, and any kind of line end.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct csv {
    struct heap *heap;
    struct bytes text;
    char separator;
    size_t offset, row_offset; // of what is left, and of the current row
    VEC(struct bytes) header;
    VEC(struct bytes) fields; // of the current row; they last as long as the text and the heap
};

// Reads the header, which decides the separator. The text is borrowed.
void csv_init(struct csv *csv, struct heap *heap, struct bytes text);
// Goes to the next row that has anything in it; false at the end.
bool csv_next(struct csv *csv);
// The index of the column, or -1.
int csv_column(const struct csv *csv, const char *name);
// Empty if the current row has no such field.
struct bytes csv_field(const struct csv *csv, int column);
// As csv_field, less the ' that kept a spreadsheet from evaluating it.
struct bytes csv_guarded_field(const struct csv *csv, int column);
// Whether text must be given that ' for csv_guarded_field to give it back.
bool csv_needs_guard(struct bytes text);
// Whether the field is a finite number. Where commas do not separate, it may have a decimal comma.
bool csv_real(const struct csv *csv, int column, double *value);

// Reads a whole finite decimal number, with a point or, if `comma_too`, a comma.
bool text_to_real(struct bytes text, bool comma_too, double *value);
