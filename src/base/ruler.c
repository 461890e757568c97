#include "base/ruler.h"

struct ruler ruler_of(struct heap *heap, struct intervals set)
{
    int64_t *before_ns = HEAP_ARRAY(heap, int64_t, set.count + 1);
    if (!before_ns)
        return (struct ruler){0};
    for (size_t i = 0; i < set.count; i++)
        before_ns[i + 1] = before_ns[i] + interval_length(set.items[i]);
    return (struct ruler){set, before_ns};
}

static int64_t length_before(const struct ruler *ruler, int64_t time_ns)
{
    size_t i = intervals_find(&ruler->set, time_ns);
    bool inside = i < ruler->set.count && ruler->set.items[i].start_ns < time_ns;
    return ruler->before_ns[i] + (inside ? time_ns - ruler->set.items[i].start_ns : 0);
}

int64_t ruler_length_within(const struct ruler *ruler, struct interval window)
{
    return ruler->set.count ? length_before(ruler, window.end_ns) - length_before(ruler, window.start_ns) : 0;
}
