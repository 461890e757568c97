// The tables' declarations, as a list or as the reference manual.
#pragma once

#include "analyze/analysis.h"
#include "output/style.h"

// The tables that users see, and then the raw ones. Null past the last.
const struct table_decl *reference_table_at(size_t index);
// The heading under which that table is listed.
const char *reference_subject_at(size_t index);

// A row for each column of each table.
extern const struct table_decl reference_decl;
// `rows` is the table's number of rows in some input, or UNKNOWN.
void reference_add_rows(struct table *reference, const struct table_decl *decl, int64_t rows);

void reference_write_text_heading(struct buffer *out, struct style style, const char *subject, bool is_first);
void reference_write_text(struct buffer *out, struct style style, const struct table_decl *decl, int64_t rows);
void reference_write_markdown_heading(struct buffer *out, const char *subject);
void reference_write_markdown(struct buffer *out, const struct table_decl *decl);
// What comes before and after the tables in the manual.
void reference_write_introduction(struct buffer *out);
void reference_write_notices(struct buffer *out);
