// A window is found in each lane and counter by binary search. Spans shorter than a pixel are then skipped by
// exponential search, and drawn as one piece.
#include "timeline/viewport.h"

// ---- Drawing

// The first place after `place` whose span starts at or after the instant. That is mostly near.
static size_t next_from(struct lane_reader *reader, size_t place, int64_t time_ns)
{
    const struct strip_lane *lane = reader->lane;
    size_t low = place + 1, stride = 1;
    while (low + stride <= lane->count && lane_span(reader, low + stride - 1).start_ns < time_ns) {
        low += stride;
        stride *= 4;
    }
    size_t high = min_size(low + stride - 1, lane->count);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane_span(reader, middle).start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t length_at(struct lane_reader *reader, size_t place)
{
    struct span span = lane_span(reader, place);
    return span_length(&span);
}

// The place of the longest of a few of the spans, which gives the fold its name and colour.
static size_t representative(struct lane_reader *reader, size_t first, size_t end)
{
    enum { MOST_TRIED = 4 };
    size_t best = first;
    for (size_t place = first + 1; place < min_size(end, first + MOST_TRIED); place++)
        if (length_at(reader, place) > length_at(reader, best))
            best = place;
    return best;
}

void viewport_fold_lane(struct viewport viewport, const struct strip *strip, const struct strip_lane *lane,
                        struct heap *heap, struct lane_pieces *pieces)
{
    struct lane_reader reader = {strip, lane};
    for (size_t place = lane_first_reaching(&reader, viewport.window.start_ns), end; place < lane->count; place = end) {
        struct span span = lane_span(&reader, place);
        if (span.start_ns > viewport.window.end_ns)
            break;
        struct interval time = {span.start_ns, span.end_ns};
        size_t shown = place;
        end = place + 1;
        if (span_length(&span) < viewport.grain_ns) {
            end = next_from(&reader, place, add_saturating(span.start_ns, viewport.grain_ns));
            end -= length_at(&reader, end - 1) >= viewport.grain_ns; // only the last can be long
            time.end_ns = lane_span(&reader, end - 1).end_ns;
            shown = representative(&reader, place, end);
            span = lane_span(&reader, shown);
        }
        struct lane_piece piece = {time.start_ns,           time.end_ns, lane_index(&reader, shown),
                                   (uint32_t)(end - place), span.name,   span.role};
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

void viewport_fold_counter(struct viewport viewport, const struct timeline_counter *counter, struct heap *heap,
                           struct counter_levels *levels)
{
    const struct counter_point *points = counter->points.items;
    size_t at = FIRST_FROM(&counter->points, viewport.window.start_ns);
    at -= at > 0; // the value with which the window begins
    while (at < counter->points.count && points[at].time_ns <= viewport.window.end_ns) {
        struct counter_level level = {points[at].time_ns, points[at].value, points[at].value};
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

// ---- Totals and search

static void add_lane(const struct strip *strip, const struct strip_lane *lane, struct interval window,
                     struct window_total *sums)
{
    struct lane_reader reader = {strip, lane};
    for (size_t place = lane_first_reaching(&reader, window.start_ns); place < lane->count; place++) {
        struct span span = lane_span(&reader, place);
        if (span.start_ns >= window.end_ns)
            break;
        int64_t inside_ns = interval_overlap(window, (struct interval){span.start_ns, span.end_ns});
        sums[span.name].calls += inside_ns > 0;
        accumulate(&sums[span.name].total_ns, inside_ns);
    }
}

void timeline_layout_totals(const struct timeline_layout *layout, struct interval window, struct heap *heap,
                            struct window_totals *totals)
{
    size_t name_count = strpool_size(&layout->worker->strings);
    struct window_total *sums = HEAP_ARRAY(heap, struct window_total, name_count);
    if (!sums)
        return;
    VEC_EACH (strip, &layout->strips)
        if (strip->kind != STRIP_PATH)
            VEC_EACH (lane, &strip->lanes)
                add_lane(strip, lane, window, sums);
    for (uint32_t name = 0; name < name_count; name++)
        if (sums[name].calls)
            vec_push(heap, totals, (struct window_total){name, sums[name].calls, sums[name].total_ns});
    heap_free(heap, sums);
}

static int compare_places(struct search_place a, struct search_place b)
{
    int order = compare_i64(a.time_ns, b.time_ns);
    order = order ? order : compare_i64(a.strip, b.strip);
    return order ? order : compare_i64(a.index, b.index);
}

struct span_match timeline_layout_find(const struct timeline_layout *layout, struct span_search search,
                                       struct heap *heap)
{
    struct span_match match = {.ref.index = NO_SPAN};
    size_t name_count = strpool_size(&layout->worker->strings);
    bool *matches = HEAP_ARRAY(heap, bool, name_count);
    if (!matches)
        return match;
    for (uint32_t name = 0; name < name_count; name++)
        matches[name] = strcasestr(worker_text(layout->worker, name).data, search.text);
    struct search_place nearest = {0};
    int direction = search.backwards ? -1 : 1;
    for (uint32_t s = 0; s < layout->strips.count; s++) {
        const struct strip *strip = &layout->strips.items[s];
        for (uint32_t i = 0; strip->kind != STRIP_PATH && i < strip->count; i++) {
            if (!matches[strip->spans[i].name] || strip->lane_of[i] == NO_LANE)
                continue;
            match.count++;
            struct search_place place = {strip->spans[i].start_ns, s, i};
            if (compare_places(place, search.from) * direction <= 0)
                continue;
            if (!match.ahead_count++ || compare_places(place, nearest) * direction < 0) {
                nearest = place;
                match.ref = (struct span_ref){s, i};
            }
        }
    }
    heap_free(heap, matches);
    return match;
}

struct span_ref timeline_layout_longest(const struct timeline_layout *layout, struct bytes name, struct interval window)
{
    struct span_ref longest = {0, NO_SPAN};
    uint32_t id = strpool_find(&layout->worker->strings, name);
    int64_t most_ns = -1;
    for (uint32_t s = 0; id && s < layout->strips.count; s++) {
        const struct strip *strip = &layout->strips.items[s];
        for (uint32_t i = 0; strip->kind != STRIP_PATH && i < strip->count; i++) {
            const struct span *span = &strip->spans[i];
            if (span->name != id || strip->lane_of[i] == NO_LANE)
                continue;
            int64_t inside_ns = min_i64(span->end_ns, window.end_ns) - max_i64(span->start_ns, window.start_ns);
            if (inside_ns > most_ns && (inside_ns || !span_length(span))) {
                most_ns = inside_ns;
                longest = (struct span_ref){s, i};
            }
        }
    }
    return longest;
}
