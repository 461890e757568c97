// A table's rows as text, CSV, JSON or Markdown.
#pragma once

#include "base/outfile.h"
#include "output/style.h"
#include "table/table.h"

enum row_format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON, FORMAT_MARKDOWN, FORMAT_COUNT };
extern const char *const row_format_names[FORMAT_COUNT];

static inline bool format_is_for_people(enum row_format format)
{
    return format == FORMAT_TEXT || format == FORMAT_MARKDOWN;
}

// The column's name for people: a unit stands beside each figure instead.
const char *column_heading(struct heap *heap, const struct column *column);

struct column_choice {
    int indexes[MOST_COLUMNS];
    size_t count;
};

struct column_choice all_columns(const struct table_decl *decl);

// What the rows came from.
struct row_context {
    bool many_runs, many_workers;
};

// All columns but those that tell nothing: all null, the name of the only run or worker, or a cycle that is always 1.
struct column_choice telling_columns(const struct table *table, struct row_context context);

// Set the first group, and leave the rest zero.
struct row_writer {
    struct sink *sink;
    const struct table_decl *decl;
    enum row_format format;
    struct style style;
    struct column_choice columns;
    bool verbatim;    // CSV: leave text that a spreadsheet would evaluate as it is
    bool to_terminal; // CSV: escape control characters

    bool started;
    size_t row_count;
    size_t guarded_count;       // CSV cells that got a leading '
    size_t hidden_column_count; // text: those at the right that did not fit
};

// Writes the first `count` rows. Text is aligned within one call; the other formats may take any number of calls.
void row_writer_add(struct row_writer *writer, const struct table *table, size_t count);
// Writes the header if nothing did, and whatever ends the format.
void row_writer_end(struct row_writer *writer);
