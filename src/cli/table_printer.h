// Prints rows as the options ask: filtered, sorted, limited, in some columns and in a format. Rows that need no
// sorting are written as they come; of the others only those that can still be shown are kept.
#pragma once

#include "cli/command.h"
#include "output/rows.h"

extern const struct option_group row_options;
extern const struct option format_option, limit_option, verbatim_option;

// What those three ask for. The writer lacks its declaration and its columns, and no limit is SIZE_MAX.
MUST_USE struct error *presenter_read_format(struct call *call, struct row_writer *writer, size_t *limit);
// Notes the columns that found no room, the cells that were guarded, and rows beyond those written.
void presenter_note_omissions(struct console *console, const struct row_writer *writer, size_t row_count);

struct presenter {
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

// Checks the options. The presenter must not move afterwards; start it zeroed.
MUST_USE struct error *presenter_init(struct presenter *presenter, struct call *call, const struct table_decl *decl);
void presenter_deinit(struct presenter *presenter);
MUST_USE struct error *presenter_add(struct presenter *presenter, const struct table *rows);
// Prints what was held back, and notes what was left out.
MUST_USE struct error *presenter_finish(struct presenter *presenter);
