// Prints rows as the options ask: filtered, sorted, limited, in some columns and in a format. Rows that need no sorting
// are written as they come; of the others only those that can still be shown are kept.
#pragma once

#include "cli/shared/command.h"
#include "output/rows.h"

extern const struct option_group row_options;
extern const struct option format_option, limit_option, verbatim_option;

// Reads --format, --limit and --verbatim. The writer lacks its declaration and its columns, and no limit is SIZE_MAX.
MUST_USE struct error *table_printer_read_format(struct call *call, struct row_writer *writer, size_t *limit);
// Notes the columns that found no room, the cells that were guarded, and rows beyond those written.
void table_printer_note_omissions(struct console *console, const struct row_writer *writer, size_t row_count);

struct table_printer {
    struct call *call;
    struct row_writer writer;
    struct sort_key keys[MOST_COLUMNS];
    size_t key_count, limit;
    bool limit_given, columns_given, has_pattern;
    const struct regex *pattern;
    struct heap heap;
    struct table held;
    size_t offered_count, matching_count;
    struct row_context context; // the caller's to set
};

// Checks the options. The printer must not move afterwards; start it zeroed.
MUST_USE struct error *table_printer_init(struct table_printer *printer, struct call *call,
                                          const struct table_decl *decl);
void table_printer_deinit(struct table_printer *printer);
MUST_USE struct error *table_printer_add(struct table_printer *printer, const struct table *rows);
// Prints what was held back, and notes what was left out.
MUST_USE struct error *table_printer_finish(struct table_printer *printer);
