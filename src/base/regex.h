// Matching with the C library's regular expressions.
#pragma once

#include "base/heap.h"

#include <errno.h>
#include <regex.h>

// glibc reports a lack of memory as "no match", and only errno tells the two apart. That fails the heap.
static inline bool regex_matches(const regex_t *pattern, const char *text, struct heap *heap)
{
    errno = 0;
    int code = regexec(pattern, text, 0, NULL, 0);
    if (code == REG_ESPACE || (code && errno == ENOMEM))
        heap_fail(heap);
    return code == 0;
}
