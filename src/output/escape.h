// Text from a trace stays text, in whatever format it is written.
#pragma once

#include "io/json/quote.h"

// In quotes only if it holds a comma, a quote or a line break.
void add_csv_field(struct buffer *out, struct bytes text);
// Whether a spreadsheet would evaluate a cell with this text.
bool looks_like_formula(struct bytes text);
// For a cell of a table, or running text: printable, and with no character taken as markup.
void add_markdown_text(struct buffer *out, struct bytes text);
