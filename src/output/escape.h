// Text from a trace stays text, in whatever format it is written.
#pragma once

#include "base/buffer.h"

// In quotes. Invalid UTF-8 is replaced, and every control character is an escape.
void add_json_string(struct buffer *out, struct bytes text);
// In quotes only if it holds a comma, a quote or a line break.
void add_csv_field(struct buffer *out, struct bytes text);
// Whether a spreadsheet would evaluate a cell with this text.
bool looks_like_formula(struct bytes text);
// For a cell of a table, or running text: printable, and with no character taken as markup.
void add_markdown_text(struct buffer *out, struct bytes text);
