// Escapes text from a trace, so that no CSV, JSON or Markdown reader takes it for syntax or for a formula.
#pragma once

#include "io/json/quote.h"

// In quotes only if it holds a comma, a quote or a line break.
void add_csv_field(struct buffer *out, struct bytes text);
// Whether a spreadsheet would evaluate a cell with this text.
bool looks_like_formula(struct bytes text);
// For a cell of a table, or running text: printable, and with no character taken as markup.
void add_markdown_text(struct buffer *out, struct bytes text);
