#include "base/statistics.h"

#include "base/sort.h"

static bool is_less(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

int64_t median_of(struct heap *heap, int64_t *values, size_t count)
{
    sort_stable(heap, values, count, sizeof *values, is_less, NULL);
    return count ? values[(count - 1) / 2] : 0;
}
