// Begins and ends on a thread are matched in time order with a stack. Async and flow events are sorted by their id,
// category and name, and matched within each group.
#include "model/pairing.h"

#include "base/sort.h"
#include "model/nest.h"

#include <stdio.h>

// ---- Begin and end events

struct open_begin {
    const struct edge *edge; // null once it is closed
    size_t same_name;        // the index plus 1 of the previous open begin of its name
};

// An end that found nothing open.
struct stray_end {
    const struct edge *edge; // null once it has a begin after all
    size_t same_name;
};

struct edge_matcher {
    struct worker *worker;
    struct track *track;
    const struct edge_list *edges;
    struct heap heap;
    int64_t last_ns; // of the track's last event
    VEC(struct open_begin) open;
    VEC(struct stray_end) strays;
    struct map open_by_name, strays_by_name; // the index plus 1 of the latest
    struct map has_excess_ends;              // by name
    bool knows_excess_ends;
    bool *unended; // by span; null while there is none
};

static bool edge_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct edge *)a)->time_ns < ((const struct edge *)b)->time_ns;
}

// Takes out the begin event that `end` closes, or gives null.
static const struct edge *take_begin(struct edge_matcher *p, const struct edge *end)
{
    size_t place = end->name ? map_get(&p->open_by_name, end->name) : p->open.count;
    if (!place || !p->open.count)
        return NULL;
    struct open_begin *found = &p->open.items[place - 1];
    const struct edge *begin = found->edge;
    *map_at(&p->open_by_name, begin->name) = found->same_name;
    found->edge = NULL;
    while (p->open.count && !vec_last(&p->open)->edge)
        p->open.count--;
    return begin;
}

static void close_span(struct edge_matcher *p, const struct edge *begin, const struct edge *end)
{
    struct span *span = &p->track->spans.items[begin->span];
    span->end_ns = end->time_ns;
    span->attrs = worker_merge_attrs(p->worker, span->attrs, end->attrs);
}

// Finds the names that have had more ends than begins after some instant. The name 0 stands for all of them together.
static void find_excess_ends(struct edge_matcher *p)
{
    struct map open_counts = {.heap = &p->heap};
    const struct edge *edges = p->edges->items;
    for (size_t start = 0, end = 0; start < p->edges->count; start = end) {
        for (; end < p->edges->count && edges[end].time_ns == edges[start].time_ns; end++) {
            int change = (edges[end].kind == EDGE_BEGIN) - (edges[end].kind == EDGE_END);
            *(int64_t *)map_at(&open_counts, 0) += change;
            *(int64_t *)map_at(&open_counts, edges[end].name) += edges[end].name ? change : 0;
        }
        *map_at(&p->has_excess_ends, 0) |= (int64_t)map_get(&open_counts, 0) < 0;
        for (size_t i = start; i < end; i++)
            *map_at(&p->has_excess_ends, edges[i].name) |= (int64_t)map_get(&open_counts, edges[i].name) < 0;
    }
    p->knows_excess_ends = true;
}

// An unstable sort can put the end of a span of no length before its begin. But if the name has an end too many in any
// order, the recording began inside a span, and the begin has its own end to come.
static bool close_with_stray(struct edge_matcher *p, const struct edge *begin, uint32_t name)
{
    size_t place = map_get(&p->strays_by_name, name);
    if (!place || p->strays.items[place - 1].edge->time_ns != begin->time_ns)
        return false;
    if (!p->knows_excess_ends)
        find_excess_ends(p);
    if (map_get(&p->has_excess_ends, name))
        return false;
    struct stray_end *stray = &p->strays.items[place - 1];
    close_span(p, begin, stray->edge);
    worker_notice(p->worker, NOTICE_end_before_begin, 1, stray->edge->offset, NULL);
    *map_at(&p->strays_by_name, name) = stray->same_name;
    stray->edge = NULL;
    return true;
}

static void add_begin(struct edge_matcher *p, const struct edge *edge)
{
    if (p->strays.count && (close_with_stray(p, edge, edge->name) || close_with_stray(p, edge, 0)))
        return;
    uint64_t *latest = map_at(&p->open_by_name, edge->name);
    if (vec_push(&p->heap, &p->open, (struct open_begin){edge, *latest}))
        *latest = p->open.count;
}

static void add_stray(struct edge_matcher *p, const struct edge *edge)
{
    uint64_t *latest = map_at(&p->strays_by_name, edge->name);
    if (vec_push(&p->heap, &p->strays, (struct stray_end){edge, *latest}))
        *latest = p->strays.count;
}

// For a span that is stated to be still running when the recording stopped.
static void end_with_track(struct edge_matcher *p, const struct edge *begin)
{
    p->track->spans.items[begin->span].end_ns = p->last_ns;
    worker_notice(p->worker, NOTICE_span_never_ended, 1, begin->offset, NULL);
}

static void leave_unended(struct edge_matcher *p, const struct edge *begin)
{
    if (p->unended || (p->unended = HEAP_ARRAY(&p->heap, bool, p->track->spans.count)))
        p->unended[begin->span] = true;
    worker_notice(p->worker, NOTICE_span_never_ended, 1, begin->offset, NULL);
}

static bool index_starts_before(const void *a, const void *b, const void *context)
{
    const struct span *spans = context;
    return spans[*(const uint32_t *)a].start_ns < spans[*(const uint32_t *)b].start_ns;
}

// A begin without an end, as after an exception, ends with the innermost span that was running when it began. If
// there is none it was still running when the recording stopped.
static void end_the_unended(struct edge_matcher *p)
{
    struct span *spans = p->track->spans.items;
    size_t count = p->track->spans.count, depth = 0;
    uint32_t *order = HEAP_ARRAY(&p->heap, uint32_t, count);
    int64_t *running_ends_ns = HEAP_ARRAY(&p->heap, int64_t, count);
    if (!order || !running_ends_ns)
        return;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    sort_stable(&p->heap, order, count, sizeof *order, index_starts_before, spans);
    for (size_t i = 0; i < count; i++) {
        struct span *span = &spans[order[i]];
        while (depth && running_ends_ns[depth - 1] <= span->start_ns)
            depth--;
        if (p->unended[order[i]])
            span->end_ns = depth ? running_ends_ns[depth - 1] : p->last_ns;
        else
            running_ends_ns[depth++] = span->end_ns;
    }
}

void pair_edges(struct worker *worker, struct track *track, struct edge_list *edges)
{
    struct edge_matcher p = {.worker = worker, .track = track, .edges = edges, .heap.account = worker->heap.account};
    p.open_by_name.heap = p.has_excess_ends.heap = p.strays_by_name.heap = &p.heap;
    sort_inline(&worker->heap, edges->items, edges->count, sizeof *edges->items, edge_before, NULL);
    p.last_ns = vec_last(edges)->time_ns;
    VEC_EACH (span, &track->spans)
        p.last_ns = max_i64(p.last_ns, span->end_ns);
    VEC_EACH (edge, edges) {
        const struct edge *begin;
        if (edge->kind == EDGE_ENDLESS)
            end_with_track(&p, edge);
        else if (edge->kind == EDGE_BEGIN)
            add_begin(&p, edge);
        else if ((begin = take_begin(&p, edge)))
            close_span(&p, begin, edge);
        else
            add_stray(&p, edge);
    }
    VEC_EACH (left, &p.open)
        if (left->edge)
            leave_unended(&p, left->edge);
    VEC_EACH (stray, &p.strays)
        if (stray->edge)
            worker_notice(worker, NOTICE_end_without_begin, 1, stray->edge->offset, NULL);
    if (p.unended)
        end_the_unended(&p);
    if (heap_failed(&p.heap))
        heap_fail(&worker->heap);
    heap_deinit(&p.heap);
    vec_free(&worker->heap, edges);
}

// ---- Async and flow events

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

struct mark_matcher {
    struct worker *worker;
    struct heap *heap;
    struct mark *marks;
    struct jump_pointer **jumps_by_track; // for each track, once a flow binds there
    VEC(struct mark *) open;
    int64_t unpaired;
};

static void pair_async(struct mark_matcher *matcher, const size_t *group, size_t count)
{
    matcher->open.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct mark *mark = &matcher->marks[group[i]];
        if (mark->kind == MARK_ASYNC_BEGIN) {
            vec_push(matcher->heap, &matcher->open, mark);
        } else if (!matcher->open.count) {
            matcher->unpaired++;
        } else {
            struct mark *begin = matcher->open.items[--matcher->open.count];
            begin->kind = MARK_ASYNC;
            begin->end_ns = mark->time_ns;
            begin->attrs = worker_merge_attrs(matcher->worker, begin->attrs, mark->attrs);
        }
    }
    matcher->unpaired += (int64_t)matcher->open.count;
}

static struct span_ref bound_span(struct mark_matcher *matcher, const struct mark *mark)
{
    const struct track *track = &matcher->worker->trace.tracks.items[mark->track];
    if (mark->kind == MARK_FLOW_FINISH_AT_NEXT) {
        size_t next = track_first_from(track, mark->time_ns);
        return (struct span_ref){mark->track, next < track->spans.count ? (uint32_t)next : NO_SPAN};
    }
    struct jump_pointer **jumps = &matcher->jumps_by_track[mark->track];
    if (!*jumps)
        *jumps = nest_jump_pointers(matcher->heap, track);
    return (struct span_ref){mark->track, *jumps ? nest_innermost_at(track, *jumps, mark->time_ns) : NO_SPAN};
}

static void pair_flows(struct mark_matcher *matcher, const size_t *group, size_t count)
{
    struct worker *worker = matcher->worker;
    // A device's clock may put a finish before its start, and one launch of a graph has many finishes.
    const struct mark *from = NULL;
    for (size_t i = 0; i < count && !from; i++)
        from = matcher->marks[group[i]].kind == MARK_FLOW_START ? &matcher->marks[group[i]] : NULL;
    if (!from || count == 1) {
        matcher->unpaired += (int64_t)count;
        return;
    }
    bool backward = is_backward_category(strpool_get(&worker->trace.categories, from->category));
    for (size_t i = 0; i < count; i++) {
        const struct mark *mark = &matcher->marks[group[i]];
        if (mark->kind != MARK_FLOW_START) {
            struct flow flow = {bound_span(matcher, from), bound_span(matcher, mark), mark->name, mark->category,
                                backward};
            if (flow.from.index == NO_SPAN || flow.to.index == NO_SPAN)
                matcher->unpaired++;
            else
                vec_push(matcher->heap, &worker->trace.timeline.flows, flow);
        }
        from = mark->kind <= MARK_FLOW_STEP ? mark : from;
    }
}

static void pair_by_key(struct mark_matcher *matcher, size_t mark_count, bool with_flows)
{
    VEC(size_t) order = {0};
    for (size_t i = 0; i < mark_count; i++)
        if (matcher->marks[i].kind >= MARK_ASYNC_BEGIN && (with_flows || !is_flow(&matcher->marks[i])))
            vec_push(matcher->heap, &order, i);
    sort_inline(matcher->heap, order.items, order.count, sizeof *order.items, pairs_before, matcher->marks);
    for (size_t start = 0, end = 0; start < order.count; start = end) {
        const struct mark *first = &matcher->marks[order.items[start]];
        while (end < order.count && compare_keys(first, &matcher->marks[order.items[end]]) == 0)
            end++;
        (is_flow(first) ? pair_flows : pair_async)(matcher, order.items + start, end - start);
    }
    vec_free(matcher->heap, &order);
}

// Turns each async begin that has an end into a MARK_ASYNC. Returns how many begins and ends have no partner.
static int64_t pair_async_marks(struct worker *worker)
{
    struct mark_matcher matcher = {
        .worker = worker, .heap = &worker->heap, .marks = worker->trace.timeline.marks.items};
    pair_by_key(&matcher, worker->trace.timeline.marks.count, false);
    vec_free(matcher.heap, &matcher.open);
    return matcher.unpaired;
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

void pair_marks(struct worker *worker)
{
    struct timeline *timeline = &worker->trace.timeline;
    struct heap *heap = &worker->heap;
    struct mark_matcher matcher = {.worker = worker, .heap = heap, .marks = timeline->marks.items};
    if (!timeline->marks.count ||
        !(matcher.jumps_by_track = HEAP_ARRAY(heap, struct jump_pointer *, worker->trace.tracks.count)))
        return;
    pair_by_key(&matcher, timeline->marks.count, true);
    worker_notice(worker, NOTICE_timeline_event_skipped, matcher.unpaired, UNKNOWN, NULL);
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(heap, matcher.jumps_by_track[i]);

    size_t kept = 0;
    VEC_EACH (mark, &timeline->marks)
        if (mark->kind < MARK_ASYNC_BEGIN)
            timeline->marks.items[kept++] = *mark;
    timeline->marks.count = kept;
    vec_sort(heap, &timeline->marks, mark_before, NULL);
    vec_sort(heap, &timeline->flows, flow_before, worker);
}

// ---- Async spans as ordinary ones

// Spans of one category and id that overlap, and so share a track.
struct async_operation {
    struct interval time;
    uint32_t lane;
};

struct async_layout {
    struct worker *worker;
    struct heap heap;
    VEC(struct mark) spans;
    VEC(struct async_operation) operations;
};

void async_spans_drop(struct worker *worker)
{
    size_t kept = 0;
    VEC_EACH (mark, &worker->trace.timeline.marks)
        if (!mark_is_async(mark))
            worker->trace.timeline.marks.items[kept++] = *mark;
    worker->trace.timeline.marks.count = kept;
}

static bool starts_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct mark *a = left, *b = right;
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->end_ns > b->end_ns;
}

static void take_spans(struct async_layout *layout)
{
    struct worker *worker = layout->worker;
    int64_t unpaired = pair_async_marks(worker), unended = 0, last_ns = INT64_MIN;
    VEC_EACH (mark, &worker->trace.timeline.marks)
        last_ns = mark_is_async(mark) ? max_i64(last_ns, mark->time_ns) : last_ns;
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind == MARK_ASYNC_BEGIN) {
            mark->end_ns = last_ns;
            unended++;
        }
        if (mark->kind == MARK_ASYNC || mark->kind == MARK_ASYNC_BEGIN)
            vec_push(&layout->heap, &layout->spans, *mark);
    }
    worker_notice(worker, NOTICE_span_never_ended, unended, UNKNOWN, NULL);
    worker_notice(worker, NOTICE_end_without_begin, unpaired - unended, UNKNOWN, NULL);
    async_spans_drop(worker);
    vec_sort(&layout->heap, &layout->spans, starts_before, NULL);
}

static bool ends_before(const void *left, const void *right, const void *context)
{
    const struct async_operation *operations = context;
    return operations[*(const size_t *)left].time.end_ns < operations[*(const size_t *)right].time.end_ns;
}

// Returns the index of each span's operation. The operations are in order of their start.
static size_t *find_operations(struct async_layout *layout)
{
    size_t *operation_of = HEAP_ARRAY(&layout->heap, size_t, layout->spans.count);
    struct strpool ids = {.heap = &layout->heap};
    struct map latest_by_id = {.heap = &layout->heap};
    for (size_t i = 0; operation_of && i < layout->spans.count; i++) {
        const struct mark *span = &layout->spans.items[i];
        const int64_t id[] = {layout->worker->trace.tracks.items[span->track].pid, span->category, span->id};
        uint64_t *latest = map_at(&latest_by_id, strpool_intern(&ids, (struct bytes){(const char *)id, sizeof id}));
        if (!*latest || layout->operations.items[*latest - 1].time.end_ns <= span->time_ns) {
            if (!vec_push(&layout->heap, &layout->operations, (struct async_operation){{span->time_ns, span->end_ns}}))
                return NULL;
            *latest = layout->operations.count;
        }
        struct interval *time = &layout->operations.items[operation_of[i] = *latest - 1].time;
        time->end_ns = max_i64(time->end_ns, span->end_ns);
    }
    return operation_of;
}

// Greedy interval partitioning: each operation takes a lane that has become free, or else a new one.
static void choose_lanes(struct async_layout *layout)
{
    struct async_operation *operations = layout->operations.items;
    size_t count = layout->operations.count, ended = 0, *by_end = HEAP_ARRAY(&layout->heap, size_t, count);
    VEC(uint32_t) free_lanes = {0};
    uint32_t lane_count = 0;
    if (!by_end)
        return;
    for (size_t i = 0; i < count; i++)
        by_end[i] = i;
    sort_stable(&layout->heap, by_end, count, sizeof *by_end, ends_before, operations);
    for (size_t i = 0; i < count; i++) {
        for (; by_end[ended] < i && operations[by_end[ended]].time.end_ns <= operations[i].time.start_ns; ended++)
            vec_push(&layout->heap, &free_lanes, operations[by_end[ended]].lane);
        operations[i].lane = free_lanes.count ? free_lanes.items[--free_lanes.count] : ++lane_count;
    }
}

static void add_span(struct worker *worker, const struct mark *mark, uint32_t lane)
{
    char tid[24];
    snprintf(tid, sizeof tid, "async %u", lane);
    uint32_t name = mark->name ? mark->name : worker_intern(worker, BYTES("(unnamed)"));
    uint32_t track =
        worker_track(worker, worker->trace.tracks.items[mark->track].pid, worker_intern(worker, bytes_of(tid)));
    vec_push(&worker->heap, &worker->trace.tracks.items[track].spans,
             (struct span){mark->time_ns, mark->end_ns, name, mark->attrs, .category = mark->category});
}

void async_spans_to_tracks(struct worker *worker)
{
    struct async_layout layout = {.worker = worker, .heap.account = worker->heap.account};
    take_spans(&layout);
    const size_t *operation_of = layout.spans.count ? find_operations(&layout) : NULL;
    if (operation_of)
        choose_lanes(&layout);
    for (size_t i = 0; operation_of && i < layout.spans.count; i++)
        add_span(worker, &layout.spans.items[i], layout.operations.items[operation_of[i]].lane);
    if (heap_failed(&layout.heap))
        heap_fail(&worker->heap);
    heap_deinit(&layout.heap);
}
