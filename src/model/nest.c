#include "model/nest.h"

uint32_t *nest_parents(struct heap *heap, const struct track *track)
{
    const struct span *spans = track->spans.items;
    uint32_t *parents = HEAP_ARRAY(heap, uint32_t, track->spans.count);
    for (uint32_t i = 0, top = NO_SPAN; parents && i < track->spans.count; top = i++) {
        while (top != NO_SPAN && !span_contains(&spans[top], &spans[i]))
            top = parents[top];
        parents[i] = top;
    }
    return parents;
}

size_t track_first_from(const struct track *track, int64_t time_ns)
{
    size_t low = 0, high = track->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (track->spans.items[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t nest_innermost_at(const struct track *track, const uint32_t *parents, int64_t time_ns)
{
    const struct span *spans = track->spans.items;
    uint32_t at = (uint32_t)track_first_from(track, time_ns + 1) - 1; // NO_SPAN if none has started
    while (at != NO_SPAN && spans[at].end_ns <= time_ns && spans[at].start_ns != time_ns)
        at = parents[at];
    return at;
}
