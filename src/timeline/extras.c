#include "timeline/extras.h"

#include "base/pathtree.h"
#include "base/sort.h"

#include <math.h>

// ---- Markers and async spans

struct gathered {
    enum strip_kind kind;
    uint32_t track;
    VEC(struct span) spans;
};

static bool span_before(const void *a, const void *b, const void *context)
{
    const struct span *first = a, *second = b;
    (void)context;
    return first->start_ns != second->start_ns ? first->start_ns < second->start_ns : first->end_ns > second->end_ns;
}

void timeline_layout_add_marks(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    CLEANUP(map_deinit) struct map found = {.heap = heap};
    VEC(struct gathered) all = {0};
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind == MARK_COUNTER)
            continue;
        enum strip_kind kind = mark->kind == MARK_INSTANT ? STRIP_MARKERS : STRIP_ASYNC;
        uint32_t owner = kind == STRIP_ASYNC ? worker->trace.tracks.items[mark->track].pid : mark->track;
        struct gathered *strip = map_item(&found, map_pair(kind, owner), &all, (struct gathered){kind, mark->track});
        struct span span = {mark->time_ns, mark->kind == MARK_ASYNC ? mark->end_ns : mark->time_ns, mark->name,
                            mark->attrs, .category = mark->category};
        if (!strip || !vec_push(heap, &strip->spans, span))
            return;
    }
    VEC_EACH (strip, &all) {
        vec_sort(heap, &strip->spans, span_before, NULL);
        vec_push(heap, &layout->strips,
                 (struct strip){strip->kind, strip->track, strip->spans.items, strip->spans.count});
    }
    vec_free(heap, &all);
}

// ---- The critical path

struct pathing {
    struct worker_context *ctx;
    VEC(struct span) spans;
};

static void add_segments(void *context, const struct step_path *path)
{
    struct pathing *pathing = context;
    for (size_t i = 0; i < path->count; i++) {
        const struct segment *segment = &path->segments[i];
        bool is_in_order = !pathing->spans.count || segment->interval.start_ns >= vec_last(&pathing->spans)->end_ns;
        if (segment->span.index != NO_SPAN && is_in_order)
            vec_push(pathing->ctx->heap, &pathing->spans,
                     (struct span){segment->interval.start_ns, segment->interval.end_ns,
                                   worker_span(pathing->ctx->worker, segment->span)->name, .role = segment->kind});
    }
}

void timeline_layout_add_path(struct timeline_layout *layout, struct worker_context *ctx)
{
    struct pathing pathing = {ctx};
    critical_path_walk(ctx, add_segments, &pathing);
    if (pathing.spans.count)
        vec_push(ctx->heap, &layout->strips, (struct strip){STRIP_PATH, 0, pathing.spans.items, pathing.spans.count});
}

// ---- Counters

struct counting {
    struct timeline_layout *layout;
    struct heap *heap;
    struct pathtree keys; // gives a number to each (process, name, series)
    struct map counters;
};

static void count(struct counting *counting, uint64_t key, const uint32_t names[2], const char *series,
                  struct counter_point point)
{
    const struct worker *worker = counting->layout->worker;
    struct counter *counter = !isfinite(point.value)
                                  ? NULL
                                  : map_item(&counting->counters, key, &counting->layout->counters,
                                             (struct counter){.least = point.value, .most = point.value});
    if (!counter)
        return;
    if (!counter->name) {
        counter->is_bytes = series;
        counter->name = heap_format(counting->heap, "%s %s", worker_text(worker, names[0]).data,
                                    series ? series : worker_text(worker, names[1]).data);
    }
    counter->least = fmin(counter->least, point.value);
    counter->most = fmax(counter->most, point.value);
    vec_push(counting->heap, &counter->points, point);
}

static void count_memory(struct counting *counting)
{
    CLEANUP(map_deinit) struct map levels = {.heap = counting->heap};
    VEC_EACH (event, &counting->layout->worker->trace.memory) {
        if (event->refused)
            continue;
        uint64_t *level = map_at(&levels, event->device);
        int64_t level_bytes = memory_level_after(event, (int64_t)*level);
        *level = (uint64_t)level_bytes;
        const uint32_t names[2] = {event->device, 0};
        count(counting, map_pair(1, event->device), names, "allocated",
              (struct counter_point){event->time_ns, (double)level_bytes});
        if (event->reserved_bytes != UNKNOWN && event->reserved_bytes > 0)
            count(counting, map_pair(2, event->device), names, "reserved",
                  (struct counter_point){event->time_ns, (double)event->reserved_bytes});
    }
}

void timeline_layout_add_counters(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    struct counting counting = {layout, heap, {.heap = heap}, {.heap = heap}};
    count_memory(&counting);
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind != MARK_COUNTER)
            continue;
        uint32_t key = pathtree_child(&counting.keys, 0, worker->trace.tracks.items[mark->track].pid);
        key = pathtree_child(&counting.keys, pathtree_child(&counting.keys, key, mark->name), mark->series);
        count(&counting, key, (const uint32_t[]){mark->name, mark->series}, NULL,
              (struct counter_point){mark->time_ns, mark->value});
    }
    map_deinit(&counting.counters);
}

// ---- Arrows

static bool arrow_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct arrow *)a)->time_ns < ((const struct arrow *)b)->time_ns;
}

static void add_arrow(struct timeline_layout *layout, struct heap *heap, struct span_ref from, struct span_ref to)
{
    const struct strip *strips = layout->strips.items;
    if (from.index == NO_SPAN || strips[from.track].lane_of[from.index] == NO_LANE ||
        strips[to.track].lane_of[to.index] == NO_LANE)
        return;
    vec_push(heap, &layout->leaving, (struct arrow){worker_span(layout->worker, from)->start_ns, from, to});
    vec_push(heap, &layout->arriving, (struct arrow){worker_span(layout->worker, to)->start_ns, from, to});
}

void timeline_layout_add_arrows(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_DEVICE)
            VEC_EACH (span, &track->spans)
                if (span_is(span, ROLES_DEVICE))
                    add_arrow(layout, heap, worker_launch(worker, span), span_ref_in(worker, track, span));
    VEC_EACH (flow, &worker->trace.timeline.flows) {
        const struct span *to = worker_span(worker, flow->to);
        if (!span_is(to, ROLES_DEVICE) || worker_launch(worker, to).index == NO_SPAN)
            add_arrow(layout, heap, flow->from, flow->to);
    }
    vec_sort(heap, &layout->leaving, arrow_before, NULL);
    vec_sort(heap, &layout->arriving, arrow_before, NULL);
}
