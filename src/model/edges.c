#include "model/edges.h"

#include "base/sort.h"

struct open_span {
    const struct edge *edge; // null once it is closed
    size_t same_name;        // the place, from 1, of the open span of its name before it
};

// An end that found nothing open.
struct stray_end {
    const struct edge *edge; // null once it has a begin after all
    size_t same_name;
};

struct pairing {
    struct worker *worker;
    struct track *track;
    struct heap heap;
    int64_t last_ns; // of the track's last event
    VEC(struct open_span) open;
    VEC(struct stray_end) strays;
    struct map open_by_name, strays_by_name; // the latest place, from 1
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
static const struct edge *take_begin(struct pairing *p, const struct edge *end)
{
    size_t place = end->name ? map_get(&p->open_by_name, end->name) : p->open.count;
    if (!place || !p->open.count)
        return NULL;
    struct open_span *found = &p->open.items[place - 1];
    const struct edge *begin = found->edge;
    *map_at(&p->open_by_name, begin->name) = found->same_name;
    found->edge = NULL;
    while (p->open.count && !vec_last(&p->open)->edge)
        p->open.count--;
    return begin;
}

static void close_span(struct pairing *p, const struct edge *begin, const struct edge *end)
{
    struct span *span = &p->track->spans.items[begin->span];
    span->end_ns = end->time_ns;
    span->attrs = worker_merge_attrs(p->worker, span->attrs, end->attrs);
}

// Finds the names that have had more ends than begins after some instant. The name 0 stands for all of them together.
static void find_excess_ends(struct pairing *p)
{
    struct map open_counts = {.heap = &p->heap};
    const struct edge *edges = p->track->edges.items;
    for (size_t start = 0, end = 0; start < p->track->edges.count; start = end) {
        for (; end < p->track->edges.count && edges[end].time_ns == edges[start].time_ns; end++) {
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
static bool close_with_stray(struct pairing *p, const struct edge *begin, uint32_t name)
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

static void add_begin(struct pairing *p, const struct edge *edge)
{
    if (p->strays.count && (close_with_stray(p, edge, edge->name) || close_with_stray(p, edge, 0)))
        return;
    uint64_t *latest = map_at(&p->open_by_name, edge->name);
    if (vec_push(&p->heap, &p->open, (struct open_span){edge, *latest}))
        *latest = p->open.count;
}

static void add_stray(struct pairing *p, const struct edge *edge)
{
    uint64_t *latest = map_at(&p->strays_by_name, edge->name);
    if (vec_push(&p->heap, &p->strays, (struct stray_end){edge, *latest}))
        *latest = p->strays.count;
}

// For a span that is stated to be still running when the recording stopped.
static void end_with_track(struct pairing *p, const struct edge *begin)
{
    p->track->spans.items[begin->span].end_ns = p->last_ns;
    worker_notice(p->worker, NOTICE_span_never_ended, 1, begin->offset, NULL);
}

static void leave_unended(struct pairing *p, const struct edge *begin)
{
    if (p->unended || (p->unended = HEAP_ARRAY(&p->heap, bool, p->track->spans.count)))
        p->unended[begin->span] = true;
    worker_notice(p->worker, NOTICE_span_never_ended, 1, begin->offset, NULL);
}

static bool starts_before(const void *a, const void *b, const void *context)
{
    const struct span *spans = context;
    return spans[*(const uint32_t *)a].start_ns < spans[*(const uint32_t *)b].start_ns;
}

// A begin without an end, as after an exception, ends with the innermost one that was running when it began. If there
// is none it was still running when the recording stopped.
static void end_the_unended(struct pairing *p)
{
    struct span *spans = p->track->spans.items;
    size_t count = p->track->spans.count, depth = 0;
    uint32_t *order = HEAP_ARRAY(&p->heap, uint32_t, count);
    int64_t *running_ends_ns = HEAP_ARRAY(&p->heap, int64_t, count);
    if (!order || !running_ends_ns)
        return;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    sort_stable(&p->heap, order, count, sizeof *order, starts_before, spans);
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

void edges_pair(struct worker *worker, struct track *track)
{
    struct pairing p = {.worker = worker, .track = track, .heap.account = worker->heap.account};
    p.open_by_name.heap = p.has_excess_ends.heap = p.strays_by_name.heap = &p.heap;
    sort_inline(&worker->heap, track->edges.items, track->edges.count, sizeof *track->edges.items, edge_before, NULL);
    p.last_ns = vec_last(&track->edges)->time_ns;
    VEC_EACH (span, &track->spans)
        p.last_ns = max_i64(p.last_ns, span->end_ns);
    VEC_EACH (edge, &track->edges) {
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
    vec_free(&worker->heap, &track->edges);
}
