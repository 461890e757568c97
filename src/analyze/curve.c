#include "analyze/curve.h"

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
