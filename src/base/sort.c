// The one compiled copy of the sort in sort.h, for callers that are not hot.
#include "base/sort.h"

#include <assert.h>

void sort_stable(struct heap *heap, void *items, size_t count, size_t item_size, sort_before *before,
                 const void *context)
{
    assert(item_size <= SORT_ITEM_MAX);
    sort_inline(heap, items, count, item_size, before, context);
}
