// Writes a value that the relaxed parser accepted again, in one spelling. Of equal keys the first gives the place and
// the last the value.
#pragma once

#include "io/json/cursor.h"

enum json_spelling {
    SPELL_COMPACT,       // valid JSON without white space. NaN and Infinity become strings
    SPELL_PYTHON_QUOTED, // as Python's json.dumps would, with each '"' doubled for a cell of CSV
};

// It belongs to one thread. Start as `{.heap = heap, .spelling = spelling}`.
struct json_speller {
    struct heap *heap;
    enum json_spelling spelling;
    VEC(struct spelled_member) members;
};

void json_respell(struct json_speller *speller, const struct json_token *value, struct buffer *out);
// A number's literal or one of the words, in Python's spelling. Returns the end of what it wrote, which is at most
// DECIMAL_MOST_BYTES longer than the text.
char *json_python_number(struct bytes text, char *out);
