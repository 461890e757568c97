#include "model/timeline.h"

#include "base/sort.h"
#include "model/nest.h"
#include "model/worker.h"

static bool is_flow(const struct mark *mark) { return mark->kind >= MARK_FLOW_START; }

// 0 for marks that pair with each other.
static int compare_keys(const struct mark *a, const struct mark *b)
{
    int order = compare_i64(is_flow(a), is_flow(b));
    order = order ? order : compare_i64(a->id, b->id);
    order = order ? order : compare_i64(a->category, b->category);
    return order ? order : compare_i64(a->name, b->name);
}

static bool pairs_before(const void *left, const void *right, const void *context)
{
    const struct mark *marks = context, *a = &marks[*(const size_t *)left], *b = &marks[*(const size_t *)right];
    int order = compare_keys(a, b);
    return order ? order < 0 : a->time_ns < b->time_ns;
}

struct pairing {
    struct worker *worker;
    struct heap *heap;
    struct mark *marks;
    struct jump_pointer **jumps_by_track; // for each track, once a flow binds there
    VEC(struct mark *) open;
    int64_t unpaired;
};

static void pair_async(struct pairing *pairing, const size_t *group, size_t count)
{
    pairing->open.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct mark *mark = &pairing->marks[group[i]];
        if (mark->kind == MARK_ASYNC_BEGIN) {
            vec_push(pairing->heap, &pairing->open, mark);
        } else if (!pairing->open.count) {
            pairing->unpaired++;
        } else {
            struct mark *begin = pairing->open.items[--pairing->open.count];
            begin->kind = MARK_ASYNC;
            begin->end_ns = mark->time_ns;
            begin->attrs = worker_merge_attrs(pairing->worker, begin->attrs, mark->attrs);
        }
    }
    pairing->unpaired += (int64_t)pairing->open.count;
}

static struct span_ref bound_span(struct pairing *pairing, const struct mark *mark)
{
    const struct track *track = &pairing->worker->trace.tracks.items[mark->track];
    if (mark->kind == MARK_FLOW_FINISH_AT_NEXT) {
        size_t next = track_first_from(track, mark->time_ns);
        return (struct span_ref){mark->track, next < track->spans.count ? (uint32_t)next : NO_SPAN};
    }
    struct jump_pointer **jumps = &pairing->jumps_by_track[mark->track];
    if (!*jumps)
        *jumps = nest_jump_pointers(pairing->heap, track);
    return (struct span_ref){mark->track, *jumps ? nest_innermost_at(track, *jumps, mark->time_ns) : NO_SPAN};
}

static void pair_flows(struct pairing *pairing, const size_t *group, size_t count)
{
    struct worker *worker = pairing->worker;
    // A device's clock may put a finish before its start, and one launch of a graph has many finishes.
    const struct mark *from = NULL;
    for (size_t i = 0; i < count && !from; i++)
        from = pairing->marks[group[i]].kind == MARK_FLOW_START ? &pairing->marks[group[i]] : NULL;
    if (!from || count == 1) {
        pairing->unpaired += (int64_t)count;
        return;
    }
    bool backward = is_backward_category(strpool_get(&worker->trace.categories, from->category));
    for (size_t i = 0; i < count; i++) {
        const struct mark *mark = &pairing->marks[group[i]];
        if (mark->kind != MARK_FLOW_START) {
            struct flow flow = {bound_span(pairing, from), bound_span(pairing, mark), mark->name, mark->category,
                                backward};
            if (flow.from.index == NO_SPAN || flow.to.index == NO_SPAN)
                pairing->unpaired++;
            else
                vec_push(pairing->heap, &worker->trace.timeline.flows, flow);
        }
        from = mark->kind <= MARK_FLOW_STEP ? mark : from;
    }
}

static void pair_marks(struct pairing *pairing, size_t mark_count, bool with_flows)
{
    VEC(size_t) order = {0};
    for (size_t i = 0; i < mark_count; i++)
        if (pairing->marks[i].kind >= MARK_ASYNC_BEGIN && (with_flows || !is_flow(&pairing->marks[i])))
            vec_push(pairing->heap, &order, i);
    sort_inline(pairing->heap, order.items, order.count, sizeof *order.items, pairs_before, pairing->marks);
    for (size_t start = 0, end = 0; start < order.count; start = end) {
        const struct mark *first = &pairing->marks[order.items[start]];
        while (end < order.count && compare_keys(first, &pairing->marks[order.items[end]]) == 0)
            end++;
        (is_flow(first) ? pair_flows : pair_async)(pairing, order.items + start, end - start);
    }
    vec_free(pairing->heap, &order);
}

int64_t timeline_pair_async(struct worker *worker)
{
    struct pairing pairing = {.worker = worker, .heap = &worker->heap, .marks = worker->trace.timeline.marks.items};
    pair_marks(&pairing, worker->trace.timeline.marks.count, false);
    vec_free(pairing.heap, &pairing.open);
    return pairing.unpaired;
}

static bool mark_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct mark *)a)->time_ns < ((const struct mark *)b)->time_ns;
}

static int compare_refs(struct span_ref a, struct span_ref b)
{
    return a.track != b.track ? compare_i64(a.track, b.track) : compare_i64(a.index, b.index);
}

static bool flow_before(const void *left, const void *right, const void *context)
{
    const struct flow *a = left, *b = right;
    const struct worker *worker = context;
    int order = compare_refs(a->from, b->from);
    order = order ? order : compare_refs(a->to, b->to);
    order = order ? order : strcmp(worker_text(worker, a->name).data, worker_text(worker, b->name).data);
    const struct strpool *categories = &worker->trace.categories;
    return (order ? order
                  : strcmp(strpool_get(categories, a->category).data, strpool_get(categories, b->category).data)) < 0;
}

void timeline_finish(struct worker *worker)
{
    struct timeline *timeline = &worker->trace.timeline;
    struct heap *heap = &worker->heap;
    struct pairing pairing = {.worker = worker, .heap = heap, .marks = timeline->marks.items};
    if (!timeline->marks.count ||
        !(pairing.jumps_by_track = HEAP_ARRAY(heap, struct jump_pointer *, worker->trace.tracks.count)))
        return;
    pair_marks(&pairing, timeline->marks.count, true);
    worker_notice(worker, NOTICE_timeline_event_skipped, pairing.unpaired, UNKNOWN, NULL);
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(heap, pairing.jumps_by_track[i]);

    size_t kept = 0;
    VEC_EACH (mark, &timeline->marks)
        if (mark->kind < MARK_ASYNC_BEGIN)
            timeline->marks.items[kept++] = *mark;
    timeline->marks.count = kept;
    vec_sort(heap, &timeline->marks, mark_before, NULL);
    vec_sort(heap, &timeline->flows, flow_before, worker);
}
