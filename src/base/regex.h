// POSIX extended regular expressions, for patterns that users type.
//
// The C library's regcomp and regexec cannot be bounded: a pattern of twenty characters can take gigabytes to compile
// and hours to match. Here a pattern has a greatest size, and matching follows all its alternatives at once (Thompson's
// method). So matching allocates nothing, and takes at most the text's length times the pattern's size.
//
// Texts are bytes. GNU's \w \W \s \S \b \B \< \> \` and \' work. Back-references, which POSIX does not define for
// extended expressions and which no known method matches in bounded time, are refused.
#pragma once

#include "base/error.h"
#include "base/heap.h"

struct regex;

// The result lives on the heap. A usage error says what is wrong with the pattern, without quoting it.
MUST_USE struct error *regex_compile(struct heap *heap, const char *pattern, const struct regex **regex);
// Whether it matches anywhere in the text. Any thread may call.
bool regex_matches(const struct regex *regex, const char *text);
