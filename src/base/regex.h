// POSIX extended regular expressions, for patterns that users type. The C library compiles and matches them.
#pragma once

#include "base/error.h"
#include "base/heap.h"

struct regex;

// The result lives on the heap. A usage error says what is wrong with the pattern, without quoting it.
MUST_USE struct error *regex_compile(struct heap *heap, const char *pattern, const struct regex **regex);
// Whether it matches anywhere in the text. Any thread may call. A lack of memory fails the pattern's heap.
bool regex_matches(const struct regex *regex, const char *text);
