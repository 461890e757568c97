// A load is read by a sweep line over its sorted starts and ends. A curve keeps each bucket's maximum and integral.
#include "analyze/curve.h"

#include "base/sort.h"

// ---- Loads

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

// ---- Curves

void curve_init(struct curve *curve, struct interval extent)
{
    int64_t length_ns = max_i64(interval_length(extent) - 1, 0), width_ns = 1;
    for (int step = 0; length_ns / width_ns >= MOST_BUCKETS; step++)
        width_ns = step % 3 == 1 ? width_ns / 2 * 5 : width_ns * 2;
    curve->extent = extent;
    curve->width_ns = width_ns;
    curve->count = (size_t)(length_ns / width_ns) + 1;
    for (size_t i = 0; i < curve->count; i++)
        curve->buckets[i] = (struct bucket){NAN, 0};
}

struct interval curve_bucket_time(const struct curve *curve, size_t index)
{
    int64_t start_ns = curve->extent.start_ns + (int64_t)index * curve->width_ns;
    return (struct interval){start_ns, min_i64(start_ns + curve->width_ns, curve->extent.end_ns)};
}

void curve_hold(struct curve *curve, struct interval time, double level)
{
    for (size_t i = curve_bucket_at(curve, time.start_ns); i < curve->count; i++) {
        struct bucket *bucket = &curve->buckets[i];
        struct interval whole = curve_bucket_time(curve, i);
        bucket->most = bucket->most >= level ? bucket->most : level;
        bucket->area += level * (double)interval_overlap(whole, time);
        if (whole.end_ns >= time.end_ns)
            break;
    }
}

void curve_of_load(struct curve *curve, struct interval extent, const struct load *load)
{
    curve_init(curve, extent);
    curve_hold(curve, extent, 0);
    for (struct stretch stretch = {0}; load_next(load, &stretch);)
        if (stretch.level > 0)
            curve_hold(curve, stretch.time, stretch.level);
}

double curve_mean(const struct curve *curve, size_t index)
{
    return curve->buckets[index].area / (double)interval_length(curve_bucket_time(curve, index));
}

static bool same_real(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

static bool same_as_next(const struct curve *curve, size_t index)
{
    return same_real(curve->buckets[index].most, curve->buckets[index + 1].most) &&
           same_real(curve_mean(curve, index), curve_mean(curve, index + 1));
}

bool curve_turns_at(const struct curve *curve, size_t index)
{
    return index == 0 || index + 1 == curve->count || !same_as_next(curve, index - 1) || !same_as_next(curve, index);
}
