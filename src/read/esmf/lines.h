// The lines of ESMF's text: its logs, and the headers and rows of its tables. Private to this folder.
#pragma once

#include "model/totals.h"

// Takes the date, the level and the PET off the front of a log's line. False if it has none.
bool line_take_log_prefix(struct bytes *line, int64_t *pet);

enum table_kind { TABLE_NONE, TABLE_PET, TABLE_SUMMARY, TABLE_SUMMARY_WITH_CORES };

// The kind of table that the line is the header of.
enum table_kind line_header(struct bytes line);

struct text_row {
    uint32_t depth;         // as indented
    uint32_t wrapped_count; // of its durations
    struct bytes name;
    union {
        struct path_totals totals; // of TABLE_PET
        struct path_spread spread; // of the others
    };
};

// False if it is no row of such a table.
bool line_row(struct bytes line, enum table_kind kind, struct text_row *row);
// Whether it ends in a number of seconds that is shorter than ESMF writes them, as when the file was cut there.
bool line_lacks_decimals(struct bytes line);
