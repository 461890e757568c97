// Text for people: what a terminal can show, how wide it is, and that nothing in it is a command to the terminal.
#pragma once

#include "base/text.h"

#include <stdint.h>

struct style {
    size_t width; // in columns; 0 for no limit
    bool colour, unicode;
};

// For what goes to this descriptor: by the terminal, and by COLUMNS, NO_COLOR, TERM and the locale's variables.
struct style style_for(int fd);

enum ink { INK_PLAIN, INK_BOLD, INK_DIM, INK_RED, INK_YELLOW };
// Switches to the ink, if there is colour.
void style_ink(struct style style, enum ink ink, struct buffer *out);
static inline const char *style_pick(struct style style, const char *unicode, const char *ascii)
{
    return style.unicode ? unicode : ascii;
}

// Appends the text with control characters, and those that reorder text, written as escapes such as \x1b.
void text_add_printable(struct buffer *out, struct bytes text);
// The columns that printable text takes.
size_t text_width(struct bytes text);
// Appends printable text, cut to at most `width` columns with an ellipsis: at its end or, with `keep_end`, at its
// start.
void text_add_cut(struct buffer *out, struct style style, struct bytes text, size_t width, bool keep_end);
// Appends printable text broken at spaces to the style's width. The first line is taken to have `indent` columns
// already, and the others get as many spaces. It ends in a line break.
void text_add_wrapped(struct buffer *out, struct style style, struct bytes text, size_t indent);
