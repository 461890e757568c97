// Rows of text in aligned columns that fit a terminal. Start one as `{.heap = heap, .style = style}`, add its columns,
// and then its cells row by row.
#pragma once

#include "output/style.h"

enum grid_fit {
    FIT_FIGURE, // right-aligned, never cut
    FIT_WORD,   // never cut
    FIT_TEXT,   // cut at its end
    FIT_ASIDE,  // likewise, and before any other is
    FIT_NAME,   // shortened as a C++ name
    FIT_PATH,   // cut at its start
    FIT_PROSE,  // sentences; the last columns of this kind go below their row unless the whole line fits
};

struct grid_column {
    const char *heading;
    enum grid_fit fit;
    size_t width;
};

struct grid {
    struct heap *heap;
    struct style style;
    size_t indent;
    VEC(struct grid_column) columns;
    VEC(struct bytes) cells;
};

void grid_add_column(struct grid *grid, const char *heading, enum grid_fit fit);
// The text is copied, and made printable.
void grid_add_cell(struct grid *grid, struct bytes text);
// Adds the buffer's text, and empties it.
void grid_take_cell(struct grid *grid, struct buffer *text);
// The headings are left out if all are empty. Returns how many columns at the right had to be left out to fit.
size_t grid_write(struct grid *grid, struct buffer *out);

// Appends printable text in at most `width` columns. Of a C++ name it drops, until it fits: the return type and the
// parameters; namespaces; template arguments that are mere numbers and flags; and then the deepest arguments.
void name_add_shortened(struct buffer *out, struct style style, struct bytes name, size_t width);
