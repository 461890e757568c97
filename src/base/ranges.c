#include "base/ranges.h"

#include "base/text.h"

bool ranges_read(struct heap *heap, struct ranges *ranges, const char *text)
{
    for (struct bytes rest = bytes_of(text), item, first; bytes_split(&rest, ',', &item);) {
        struct range range;
        bytes_split(&item, '-', &first);
        if (!text_to_integer(bytes_trim(first), &range.first) ||
            !text_to_integer(bytes_trim(item.data ? item : first), &range.last) || range.last < range.first)
            return false;
        vec_push(heap, ranges, range);
    }
    return true;
}

bool ranges_hold(const struct ranges *ranges, int64_t number)
{
    VEC_EACH (range, ranges)
        if (number >= range->first && number <= range->last)
            return true;
    return false;
}
