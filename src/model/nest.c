// Parents come from one pass over the sorted spans. The span at an instant is found by a binary search, and then by
// skew-binary jump pointers (as in Myers's applicative random-access stack) among that span's ancestors.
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

// If the parent's jump and the jump after it skip equally many levels, a span jumps to where the second one ends;
// otherwise it jumps to its parent. Every jump thus skips 2^k - 1 levels. A root jumps to itself.
struct jump_pointer *nest_jump_pointers(struct heap *heap, const struct track *track)
{
    uint32_t *parents = nest_parents(heap, track), *depths = parents; // depths overwrite parents that were read
    struct jump_pointer *jumps = parents ? HEAP_ARRAY(heap, struct jump_pointer, track->spans.count) : NULL;
    for (uint32_t i = 0; jumps && i < track->spans.count; i++) {
        uint32_t parent = parents[i];
        jumps[i] = (struct jump_pointer){parent, i};
        depths[i] = 0;
        if (parent == NO_SPAN)
            continue;
        uint32_t near = jumps[parent].jump, far = jumps[near].jump;
        jumps[i].jump = depths[parent] - depths[near] == depths[near] - depths[far] ? far : parent;
        depths[i] = depths[parent] + 1;
    }
    heap_free(heap, parents);
    return jumps;
}

static bool is_over(const struct span *span, int64_t time_ns)
{
    return span->end_ns <= time_ns && span->start_ns != time_ns;
}

uint32_t nest_innermost_at(const struct track *track, const struct jump_pointer *jumps, int64_t time_ns)
{
    const struct span *spans = track->spans.items;
    uint32_t at = (uint32_t)track_first_from(track, time_ns + 1) - 1; // NO_SPAN if none has started
    while (at != NO_SPAN && is_over(&spans[at], time_ns))
        at = jumps[at].jump != at && is_over(&spans[jumps[at].jump], time_ns) ? jumps[at].jump : jumps[at].parent;
    return at;
}
