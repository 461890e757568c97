#include "analyze/graph/lane_index.h"

#include "base/sort.h"

// Up to this many, asking each lane is quicker than sorting all that is on them.
enum { FEW_LANES = 64 };

static bool turn_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct turn *a = left, *b = right;
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->lane > b->lane;
}

static struct span_ref event_of(const struct lanes *lanes, const struct turn *turn)
{
    return (struct span_ref){lanes->streams.items[turn->lane].track, turn->span};
}

static int64_t start_of(const struct lanes *lanes, const struct turn *turn)
{
    return worker_span(lanes->worker, event_of(lanes, turn))->start_ns;
}

static void index_threads(struct turns *turns, const struct lanes *lanes)
{
    for (uint32_t lane = 0; lane < lanes->threads.count; lane++)
        VEC_EACH (piece, &lanes->threads.items[lane].pieces)
            if (piece->start_ns != INT64_MIN)
                vec_push(lanes->heap, turns, (struct turn){piece->start_ns, lane, piece->span});
    vec_sort(lanes->heap, turns, turn_before, NULL);
}

static void index_streams(struct crowd *crowd, const struct lanes *lanes)
{
    struct turns *turns = &crowd->streams;
    for (uint32_t lane = 0; lane < lanes->streams.count; lane++) {
        const struct span *spans = lanes->worker->trace.tracks.items[lanes->streams.items[lane].track].spans.items;
        VEC_EACH (event, &lanes->streams.items[lane].events)
            vec_push(lanes->heap, turns, (struct turn){spans[event->span].end_ns, lane, event->span});
    }
    vec_sort(lanes->heap, turns, turn_before, NULL);
    crowd->earliest = HEAP_ARRAY(lanes->heap, size_t, turns->count);
    for (size_t i = turns->count, earliest = i - 1; crowd->earliest && i-- > 0;) {
        if (start_of(lanes, &turns->items[i]) < start_of(lanes, &turns->items[earliest]))
            earliest = i;
        crowd->earliest[i] = earliest;
    }
}

bool crowd_init(struct crowd *crowd, const struct lanes *lanes)
{
    *crowd = (struct crowd){0};
    if (lanes->threads.count > FEW_LANES)
        index_threads(&crowd->threads, lanes);
    if (lanes->streams.count > FEW_LANES)
        index_streams(crowd, lanes);
    return !heap_failed(lanes->heap);
}

void crowd_deinit(struct crowd *crowd, struct heap *heap)
{
    vec_free(heap, &crowd->threads);
    vec_free(heap, &crowd->streams);
    heap_free(heap, crowd->earliest);
}

size_t turns_until(const struct turns *turns, int64_t time_ns)
{
    size_t low = 0, high = turns->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (turns->items[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct span_ref crowd_last_event(const struct crowd *crowd, const struct lanes *lanes, int64_t time_ns, bool running)
{
    const struct turn *turns = crowd->streams.items;
    size_t ended = turns_until(&crowd->streams, time_ns);
    if (running && ended < crowd->streams.count && start_of(lanes, &turns[crowd->earliest[ended]]) < time_ns)
        return event_of(lanes, &turns[crowd->earliest[ended]]);
    return ended ? event_of(lanes, &turns[ended - 1]) : (struct span_ref){0, NO_SPAN};
}
