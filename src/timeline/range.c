#include "timeline/range.h"

static void add_lane(const struct strip *strip, const struct lane *lane, struct interval window,
                     struct name_total *sums)
{
    for (size_t place = lane_first_reaching(strip, lane, window.start_ns); place < lane->count; place++) {
        const struct span *span = lane_span(strip, lane, place);
        if (span->start_ns >= window.end_ns)
            break;
        int64_t inside_ns = interval_overlap(window, (struct interval){span->start_ns, span->end_ns});
        sums[span->name].calls += inside_ns > 0;
        accumulate(&sums[span->name].total_ns, inside_ns);
    }
}

void timeline_layout_totals(const struct timeline_layout *layout, struct interval window, struct heap *heap,
                            struct name_totals *totals)
{
    size_t name_count = strpool_size(&layout->worker->strings);
    struct name_total *sums = HEAP_ARRAY(heap, struct name_total, name_count);
    if (!sums)
        return;
    VEC_EACH (strip, &layout->strips)
        if (strip->kind == STRIP_SPANS || strip->kind == STRIP_SAMPLES)
            VEC_EACH (lane, &strip->lanes)
                add_lane(strip, lane, window, sums);
    for (uint32_t name = 0; name < name_count; name++)
        if (sums[name].calls)
            vec_push(heap, totals, (struct name_total){name, sums[name].calls, sums[name].total_ns});
    heap_free(heap, sums);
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
    int64_t least_ns = INT64_MAX;
    for (uint32_t s = 0; s < layout->strips.count; s++) {
        const struct strip *strip = &layout->strips.items[s];
        for (uint32_t i = 0; strip->kind != STRIP_PATH && i < strip->count; i++) {
            if (!matches[strip->spans[i].name] || strip->lane_of[i] == NO_LANE)
                continue;
            match.count++;
            int64_t away_ns = add_saturating(strip->spans[i].start_ns, -search.time_ns) * (search.backwards ? -1 : 1);
            if (away_ns > 0 && away_ns < least_ns) {
                least_ns = away_ns;
                match.ref = (struct span_ref){s, i};
            }
        }
    }
    heap_free(heap, matches);
    return match;
}
