#include "analyze/load.h"

#include "base/sort.h"

static ALWAYS_INLINE bool change_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct load_change *)a)->time_ns < ((const struct load_change *)b)->time_ns;
}

static void sort_changes(struct heap *heap, struct load_change *changes, size_t count)
{
    sort_inline(heap, changes, count, sizeof *changes, change_before, NULL);
}

void load_settle(struct heap *heap, struct load *load)
{
    sort_changes(heap, load->rises.items, load->rises.count);
    sort_changes(heap, load->falls.items, load->falls.count);
}

void load_free(struct heap *heap, struct load *load)
{
    vec_free(heap, &load->rises);
    vec_free(heap, &load->falls);
}

static int64_t next_change_ns(const struct load *load, const struct stretch *stretch)
{
    return min_i64(stretch->risen < load->rises.count ? load->rises.items[stretch->risen].time_ns : INT64_MAX,
                   stretch->fallen < load->falls.count ? load->falls.items[stretch->fallen].time_ns : INT64_MAX);
}

bool load_next(const struct load *load, struct stretch *stretch)
{
    int64_t now_ns = next_change_ns(load, stretch);
    while (stretch->fallen < load->falls.count && load->falls.items[stretch->fallen].time_ns == now_ns)
        stretch->sum -= load->falls.items[stretch->fallen++].amount;
    while (stretch->risen < load->rises.count && load->rises.items[stretch->risen].time_ns == now_ns)
        stretch->sum += load->rises.items[stretch->risen++].amount;
    if (stretch->risen == stretch->fallen) // so that rounding errors do not pile up
        stretch->sum = 0;
    stretch->level = stretch->sum > 0 ? stretch->sum : 0;
    stretch->time = (struct interval){now_ns, next_change_ns(load, stretch)};
    return stretch->time.end_ns != INT64_MAX;
}
