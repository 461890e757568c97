#include "timeline/viewport.h"

#include <math.h>

// The first place after `place` whose span starts at or after the instant. It gallops, as that is mostly near.
static size_t next_from(const struct strip *strip, const struct lane *lane, size_t place, int64_t time_ns)
{
    size_t low = place + 1, stride = 1;
    while (low + stride <= lane->count && lane_span(strip, lane, low + stride - 1)->start_ns < time_ns) {
        low += stride;
        stride *= 4;
    }
    size_t high = min_size(low + stride - 1, lane->count);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane_span(strip, lane, middle)->start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The longest of a few of the spans, which gives the fold its name and colour.
static uint32_t spokesman(const struct strip *strip, const struct lane *lane, size_t first, size_t end)
{
    enum { MOST_TRIED = 4 };
    size_t best = first;
    for (size_t place = first + 1; place < min_size(end, first + MOST_TRIED); place++)
        if (span_length(lane_span(strip, lane, place)) > span_length(lane_span(strip, lane, best)))
            best = place;
    return lane->indexes[best];
}

void viewport_fold_lane(struct viewport viewport, const struct strip *strip, const struct lane *lane, struct heap *heap,
                        struct pieces *pieces)
{
    for (size_t place = lane_first_reaching(strip, lane, viewport.window.start_ns), end; place < lane->count;
         place = end) {
        const struct span *span = lane_span(strip, lane, place);
        if (span->start_ns > viewport.window.end_ns)
            break;
        end = place + 1;
        if (span_length(span) < viewport.grain_ns) {
            end = next_from(strip, lane, place, add_saturating(span->start_ns, viewport.grain_ns));
            end -= span_length(lane_span(strip, lane, end - 1)) >= viewport.grain_ns; // only the last can be long
        }
        struct piece piece = {span->start_ns, lane_span(strip, lane, end - 1)->end_ns,
                              spokesman(strip, lane, place, end), (uint32_t)(end - place)};
        if (!vec_push(heap, pieces, piece))
            break;
    }
}

// The index of the first item at or after the instant, in an array of structs that start with their time.
static size_t first_from(const void *items, size_t count, size_t item_size, int64_t time_ns)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const int64_t *)((const char *)items + middle * item_size) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define FIRST_FROM(vec, time_ns) first_from((vec)->items, (vec)->count, sizeof *(vec)->items, (time_ns))

void viewport_fold_counter(struct viewport viewport, const struct counter *counter, struct heap *heap,
                           struct levels *levels)
{
    const struct counter_point *points = counter->points.items;
    size_t at = FIRST_FROM(&counter->points, viewport.window.start_ns);
    at -= at > 0; // the value with which the window begins
    while (at < counter->points.count && points[at].time_ns <= viewport.window.end_ns) {
        struct level level = {points[at].time_ns, points[at].value, points[at].value};
        for (at++; at < counter->points.count && points[at].time_ns - level.time_ns < viewport.grain_ns; at++) {
            level.value = points[at].value;
            level.peak = level.value > level.peak ? level.value : level.peak;
        }
        if (!vec_push(heap, levels, level))
            break;
    }
}

void viewport_arrows(struct viewport viewport, const struct timeline_layout *layout, size_t most, struct heap *heap,
                     struct arrows *arrows)
{
    int64_t start_ns = viewport.window.start_ns, after_ns = add_saturating(viewport.window.end_ns, 1);
    size_t leaving = FIRST_FROM(&layout->leaving, start_ns), left = FIRST_FROM(&layout->leaving, after_ns);
    size_t arriving = FIRST_FROM(&layout->arriving, start_ns), arrived = FIRST_FROM(&layout->arriving, after_ns);
    if (left - leaving > most || arrived - arriving > most)
        return;
    for (; leaving < left; leaving++)
        vec_push(heap, arrows, layout->leaving.items[leaving]);
    for (; arriving < arrived; arriving++) {
        int64_t from_ns = worker_span(layout->worker, layout->arriving.items[arriving].from)->start_ns;
        if (from_ns < start_ns || from_ns >= after_ns)
            vec_push(heap, arrows, layout->arriving.items[arriving]);
    }
}
