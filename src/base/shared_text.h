// One copy of each long text for all the tables of the process. A kernel's name may take many kilobytes, and is in a
// dozen tables of every worker, of the run and of the output. Any thread may call.
#pragma once

#include "base/heap.h"

#include <stdint.h>

// A shorter text costs less to copy than to share.
static inline bool shared_text_suits(const struct heap *heap, struct bytes text)
{
    return text.size >= KIB && heap->spills;
}

// A copy that ends in NUL and lasts as long as the heap; null when that fails. Equal texts must have equal hashes.
const char *shared_text_get(struct heap *heap, struct bytes text, uint32_t hash);
