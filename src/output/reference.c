// Writes the declarations of the tables as rows, as wrapped text, or as the Markdown of docs/tables.md.
#include "output/reference.h"

#include "analyze/raw/raw.h"
#include "output/figures.h"

#define REFERENCE_COLUMNS(X) \
    X(table, TEXT, KEY, "The table.") \
    X(column, TEXT, KEY, "The column.") \
    X(type, TEXT, SAME, "The column's type.") \
    X(merge, TEXT, SAME, "How --merge combines the workers' values.") \
    X(help, TEXT, SAME, "What it means.") \
    X(rows, COUNT, SAME, "The table's rows in the input.")

struct reference_row {
    REFERENCE_COLUMNS(ROW_FIELD)
};

static const struct column columns[] = {REFERENCE_COLUMNS(COLUMN)};
const struct table_decl reference_decl = {"tables", "The tables and their columns.", TABLE_COLUMNS(columns)};

static const char *const type_words[] = {
    [COLUMN_TEXT] = "text",   [COLUMN_PATH] = "path",         [COLUMN_LABEL] = "label", [COLUMN_NUMBER] = "number",
    [COLUMN_COUNT] = "count", [COLUMN_DURATION] = "duration", [COLUMN_TIME] = "time",   [COLUMN_DATE] = "date",
    [COLUMN_BYTES] = "bytes", [COLUMN_PERCENT] = "percent",   [COLUMN_REAL] = "real",   [COLUMN_FLAG] = "flag",
};

static const char *const merge_words[] = {
    [MERGE_KEY] = "key",   [MERGE_SUM] = "sum",         [MERGE_MEAN] = "mean",
    [MERGE_MIN] = "min",   [MERGE_MAX] = "max",         [MERGE_WITH_PREVIOUS] = "follows",
    [MERGE_SAME] = "same", [MERGE_DERIVED] = "derived", [MERGE_NONE] = "none",
};

const struct table_decl *reference_table_at(size_t index)
{
    size_t count = 0;
    while (count <= index && analysis_at(count))
        count++;
    if (index < count)
        return &analysis_at(index)->table;
    return raw_table_at(index - count) ? &raw_table_at(index - count)->table : NULL;
}

const char *reference_subject_at(size_t index)
{
    return analysis_at(index) ? analysis_subject(analysis_at(index)) : "Raw events and samples";
}

void reference_add_rows(struct table *reference, const struct table_decl *decl, int64_t rows)
{
    for (const struct column *column = decl->columns; column < decl->columns + decl->column_count; column++)
        *(struct reference_row *)table_add(reference) =
            (struct reference_row){table_intern_text(reference, decl->name),
                                   table_intern_text(reference, column->name),
                                   table_intern_text(reference, type_words[column->type]),
                                   table_intern_text(reference, merge_words[column->merge]),
                                   table_intern_text(reference, column->help),
                                   rows};
}

// The mark keeps the names of tables the only words that start a line, for scripts that pick them out.
void reference_write_text_heading(struct buffer *out, struct style style, const char *subject, bool is_first)
{
    buffer_repeat(out, "\n", !is_first);
    style_ink(style, INK_BOLD, out);
    buffer_format(out, "# %s", subject);
    style_ink(style, INK_PLAIN, out);
    buffer_add_char(out, '\n');
}

void reference_write_text(struct buffer *out, struct style style, const struct table_decl *decl, int64_t rows)
{
    CLEANUP(buffer_deinit) struct buffer line = {.heap = out->heap};
    style_ink(style, INK_BOLD, out);
    buffer_add_text(out, decl->name);
    style_ink(style, INK_PLAIN, out);
    buffer_format(&line, "%s%s", decl->help, rows == UNKNOWN ? "" : " ");
    if (rows != UNKNOWN)
        add_counted(&line, rows, "row");
    buffer_add_text(out, "  ");
    text_add_wrapped(out, style, buffer_bytes(&line), strlen(decl->name) + 2);
    line.count = 0;
    for (size_t i = 0; i < decl->column_count; i++)
        buffer_format(&line, "%s%s", i ? ", " : "", decl->columns[i].name);
    buffer_add_text(out, "    ");
    text_add_wrapped(out, style, buffer_bytes(&line), 4);
}

void reference_write_introduction(struct buffer *out)
{
    buffer_add_text(out, "# Tables\n\n"
                         "This page is the output of `tracelode tables --format markdown`; `make docs` writes it.\n\n"
                         "`tracelode table NAME PATH` prints a table. Later releases may add tables and columns, so "
                         "read columns by name.\n"
                         "A figure that is not known is null, never 0.\n\n"
                         "| Type | In `csv` and `json` |\n"
                         "|---|---|\n"
                         "| duration | Whole nanoseconds |\n"
                         "| time | Whole nanoseconds from the start of the run's first span |\n"
                         "| date | ISO 8601, in UTC |\n"
                         "| count, number, bytes | An integer |\n"
                         "| label | An integer, or text where the trace has no number |\n"
                         "| percent | Two decimals |\n"
                         "| real | A decimal number |\n"
                         "| flag | `true` or `false` |\n"
                         "| text, path | UTF-8 |\n\n"
                         "Most tables have rows for each worker. `--merge` combines the rows of a run that have the "
                         "same *key* columns.\n"
                         "The Merge column says how the other values are combined. Nulls are ignored.\n\n"
                         "| Merge | The merged value |\n"
                         "|---|---|\n"
                         "| sum, mean, min, max | The sum, mean, minimum or maximum |\n"
                         "| follows | Taken from the row that gave the previous column its value |\n"
                         "| same | The common value, or null if the rows differ |\n"
                         "| derived | Computed again from the merged row |\n"
                         "| none | Null |\n");
}

void reference_write_markdown_heading(struct buffer *out, const char *subject)
{
    buffer_format(out, "\n## %s\n", subject);
}

void reference_write_markdown(struct buffer *out, const struct table_decl *decl)
{
    buffer_format(out, "\n### %s\n\n%s%s%s\n\n", decl->name, decl->help, decl->details ? " " : "",
                  decl->details ? decl->details : "");
    buffer_format(out, "It needs %s.\n\n| Column | Type | Merge | Meaning |\n|---|---|---|---|\n", decl->when_empty);
    for (const struct column *column = decl->columns; column < decl->columns + decl->column_count; column++)
        buffer_format(out, "| `%s` | %s | %s | %s |\n", column->name, type_words[column->type],
                      merge_words[column->merge], column->help);
}

void reference_write_notices(struct buffer *out)
{
    buffer_add_text(out, "\n## Kinds of notice\n\nA loss or a repair is also a warning on standard error. Under "
                         "`--strict` a loss makes the exit status 1.\n\n"
                         "| Kind | Severity | Meaning |\n|---|---|---|\n");
    for (const struct notice_type *type = notice_types; type < notice_types + NOTICE_KINDS; type++)
        buffer_format(out, "| `%s` | %s | %s |\n", type->word, severity_word(type->severity), type->explanation);
}
