#include "stats/statistics.h"

#include "base/sort.h"

#include <math.h>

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

void running_mean_add(struct running_mean *mean, double value)
{
    double distance = value - mean->mean;
    mean->mean += distance / (double)++mean->count;
    mean->squares += distance * (value - mean->mean);
}

double running_mean_error(const struct running_mean *mean)
{
    return sqrt(mean->squares / (double)(mean->count - 1) / (double)mean->count);
}
