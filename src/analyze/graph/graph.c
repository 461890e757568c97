// Cuts each lane into nodes where something waits or is waited for, joins them by edges, and works out every slack.
#include "analyze/graph/graph.h"

#include "analyze/graph/sweep.h"
#include "base/sort.h"

struct cut {
    int64_t time_ns;
    bool needed; // else a node a little earlier will do
};

// A thread's waits that overlap, or that the grain does not tell apart.
struct wait_group {
    int64_t start_ns, end_ns;
    uint32_t first, end; // the waits
    uint32_t node;
};

struct thread_nodes {
    VEC(struct cut) cuts;
    VEC(struct wait_group) groups;
    uint32_t first, count, guess;
};

enum event_mark { STARTS_NODE = 1, ENDS_NODE = 2, STARTS_CALL = 4, ENDS_CALL = 8 };

struct event_nodes {
    uint32_t head, end; // the node that its edges lead to, and the one that it ends in
};

struct path_time {
    int64_t ns;
    bool is_listed;
};

struct graph_builder {
    struct graph *graph;
    const struct lanes *lanes;
    struct heap *heap;
    int64_t grain_ns;
    struct thread_nodes *threads;
    uint8_t *marks; // by event
    struct event_nodes *events;
    // The work since the last node, which the next one gets.
    struct path_time *times; // by path
    uint32_t *timed_paths;   // in the order in which they came, with room for one more than there are paths
    size_t timed_count;
};

// ---- Nodes, parts and edges

// No processor could foresee whether the path is listed already, so there is no branch on that.
static ALWAYS_INLINE void add_part(struct graph_builder *builder, uint32_t path, int64_t ns)
{
    struct path_time *time = &builder->times[path];
    builder->timed_paths[builder->timed_count] = path;
    builder->timed_count += !time->is_listed;
    time->is_listed = true;
    time->ns += ns;
}

// It takes the parts that were added since the last. Gives the origin when the heap fails.
static ALWAYS_INLINE uint32_t add_node(struct graph_builder *builder, int64_t time_ns, int64_t issued_ns,
                                       struct lane_point place)
{
    struct graph *graph = builder->graph;
    size_t first = graph->parts.count, count = builder->timed_count;
    if (!vec_reserve(builder->heap, &graph->parts, count) || !vec_reserve(builder->heap, &graph->nodes, 1))
        return 0;
    int64_t own_ns = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t path = builder->timed_paths[i];
        graph->parts.items[first + i] = (struct graph_part){path, builder->times[path].ns};
        own_ns += builder->times[path].ns;
        builder->times[path] = (struct path_time){0};
    }
    graph->parts.count += builder->grain_ns == EVERY_EVENT ? 0 : count;
    builder->timed_count = 0;
    struct graph_node *node = &graph->nodes.items[graph->nodes.count];
    *node = (struct graph_node){time_ns, own_ns, .issued_ns = issued_ns, .first_part = (uint32_t)first, .place = place};
    if (builder->grain_ns == EVERY_EVENT)
        node->critical = (struct critical_edge){.from = NO_NODE};
    return (uint32_t)graph->nodes.count++;
}

// It ends as settle_node would leave it: if every edge has slack, the one with the least loses it.
static void offer_edge(struct graph_node *nodes, uint32_t from, uint32_t to, enum edge_kind kind, int64_t lag_ns)
{
    int64_t room_ns = max_i64(nodes[to].time_ns - nodes[to].own_ns - nodes[from].time_ns, 0);
    int64_t order = lag_ns < room_ns ? room_ns - lag_ns : INT64_MIN + room_ns;
    if (nodes[to].critical.from == NO_NODE || order < nodes[to].critical.order)
        nodes[to].critical = (struct critical_edge){order, from, kind};
}

static ALWAYS_INLINE void add_edge(struct graph_builder *builder, uint32_t from, uint32_t to, enum edge_kind kind,
                                   int64_t lag_ns, bool inferred)
{
    if (from != to && builder->grain_ns == EVERY_EVENT)
        offer_edge(builder->graph->nodes.items, from, to, kind, lag_ns);
    else if (from != to)
        vec_push(builder->heap, &builder->graph->edges, (struct graph_edge){from, to, lag_ns, 0, kind, inferred});
}

// The thread's last node by that time or, of several at just that time, the first.
static uint32_t node_by(struct graph_builder *builder, uint32_t index, int64_t time_ns)
{
    struct thread_nodes *thread = &builder->threads[index];
    const struct graph_node *nodes = builder->graph->nodes.items + thread->first;
    uint32_t next = thread->guess;
    next += next < thread->count && nodes[next].time_ns < time_ns;
    if ((next && nodes[next - 1].time_ns >= time_ns) || (next < thread->count && nodes[next].time_ns < time_ns))
        next = (uint32_t)COUNT_UNTIL(nodes, thread->count, time_ns, time_ns - 1);
    thread->guess = next;
    if (next < thread->count && nodes[next].time_ns == time_ns)
        return thread->first + next;
    return next ? thread->first + next - 1 : 0;
}

static void add_edge_from(struct graph_builder *builder, struct lane_point point, uint32_t to, enum edge_kind kind,
                          int64_t lag_ns, bool inferred)
{
    uint32_t from =
        point.thread == NO_LANE ? builder->events[point.event].end : node_by(builder, point.thread, point.time_ns);
    if (point.thread != NO_LANE)
        accumulate(&lag_ns, max_i64(point.time_ns - builder->graph->nodes.items[from].time_ns, 0));
    // Before that thread has started there is no work of it to wait for.
    add_edge(builder, from, to, from || kind != EDGE_HAND_OVER ? kind : EDGE_ORDER, lag_ns, inferred);
}

// ---- Where to cut

static void ask_for_cut(struct graph_builder *builder, uint32_t thread, int64_t time_ns, bool needed)
{
    vec_push(builder->heap, &builder->threads[thread].cuts, (struct cut){time_ns, needed});
}

// Of the launches that block on a full queue within one grain, only the last keeps its edge.
static bool keeps_edge(const struct thread *thread, const struct wait_group *group, uint32_t index)
{
    return !thread->waits.items[index].full_queue || index + 1 == group->end;
}

static void group_waits(struct graph_builder *builder, uint32_t index)
{
    const struct thread *thread = &builder->lanes->threads.items[index];
    struct thread_nodes *nodes = &builder->threads[index];
    for (uint32_t i = 0; i < thread->waits.count; i++) {
        const struct thread_wait *wait = &thread->waits.items[i];
        struct wait_group *last = nodes->groups.count ? vec_last(&nodes->groups) : NULL;
        bool same_queue = last && wait->full_queue && thread->waits.items[last->first].full_queue &&
                          wait->end_ns - last->start_ns <= builder->grain_ns;
        if (last && (wait->start_ns < last->end_ns || same_queue ||
                     (wait->start_ns == last->start_ns && wait->call == NO_SPAN && wait->kind == wait[-1].kind))) {
            last->end_ns = max_i64(last->end_ns, wait->end_ns);
            last->end = i + 1;
        } else {
            vec_push(builder->heap, &nodes->groups, (struct wait_group){wait->start_ns, wait->end_ns, i, i + 1});
        }
    }
    VEC_EACH (group, &nodes->groups) {
        for (uint32_t i = group->first; i < group->end; i++) {
            const struct thread_wait *wait = &thread->waits.items[i];
            if (wait->call != NO_SPAN) {
                // Messages that end in one pause are waited for together, once the last has been posted.
                int64_t posted_ns = builder->lanes->lane_calls[wait->call].start_ns;
                group->start_ns = max_i64(group->start_ns, posted_ns);
                ask_for_cut(builder, index, posted_ns, true);
            } else if (wait->awaited.thread != NO_LANE) {
                ask_for_cut(builder, wait->awaited.thread, wait->awaited.time_ns, wait->awaited.thread != 0);
            } else if (keeps_edge(thread, group, i)) {
                // If its launch came last, it alone is between that and the wait.
                builder->marks[wait->awaited.event] |= wait->full_queue ? ENDS_NODE : STARTS_NODE | ENDS_NODE;
            }
        }
    }
}

// A step that is marked on a device, or whose work has no launches, is bounded by the device alone.
static bool host_bounds_steps(const struct lanes *lanes)
{
    return lanes->threads.count && (lanes->has_launches || !lanes->streams.count);
}

// Calls `visit` for the last event of each stream that belongs to each step.
static void each_last_event(struct graph_builder *builder,
                            void (*visit)(struct graph_builder *, size_t step, uint32_t event))
{
    const struct lanes *lanes = builder->lanes;
    const struct step *steps = lanes->windows->steps.items;
    size_t step_count = lanes->windows->steps.count;
    VEC_EACH (stream, &lanes->streams) {
        for (uint32_t next = stream->first; next < stream->end;) {
            const struct stream_event *events = lanes->events.items + next;
            size_t step = COUNT_UNTIL(steps, step_count, window.end_ns, events->end_ns - 1);
            if (step == step_count)
                break;
            size_t ended = max_size(COUNT_UNTIL(events, stream->end - next, end_ns, steps[step].window.end_ns), 1);
            size_t issued = COUNT_UNTIL(events, ended, order_ns, steps[step].marker.end_ns);
            // Work that the next step launched does not hold this one up, even if it ends within it.
            if (issued)
                visit(builder, step, next + (uint32_t)issued - 1);
            next += (uint32_t)ended;
        }
    }
}

// The event of earlier work whose end the step's window starts at, if the step before does not explain that.
static uint32_t backlog_before(const struct lanes *lanes, size_t index)
{
    const struct step *step = &lanes->windows->steps.items[index];
    if (step->window.start_ns <= step->marker.start_ns ||
        (index && (lanes->windows->serving || step[-1].window.end_ns >= step->window.start_ns)))
        return NO_EVENT;
    VEC_EACH (stream, &lanes->streams) {
        const struct stream_event *events = lanes->events.items + stream->first;
        size_t ended = COUNT_UNTIL(events, stream->end - stream->first, end_ns, step->window.start_ns);
        if (ended && step->window.start_ns - events[ended - 1].end_ns <= LONGEST_KERNEL_WAIT_NS)
            return stream->first + (uint32_t)ended - 1;
    }
    return NO_EVENT;
}

static void mark_last_event(struct graph_builder *builder, size_t step, uint32_t event)
{
    (void)step;
    builder->marks[event] |= ENDS_NODE;
}

static void mark_events(struct graph_builder *builder)
{
    const struct lanes *lanes = builder->lanes;
    VEC_EACH (wait, &lanes->stream_waits) {
        builder->marks[wait->event] |= STARTS_NODE;
        builder->marks[wait->awaited] |= ENDS_NODE;
    }
    for (size_t i = 0; i < lanes->calls->count; i++) {
        if (lanes->lane_calls[i].last == NO_EVENT)
            continue;
        builder->marks[lanes->lane_calls[i].first] |= STARTS_NODE | ENDS_NODE | STARTS_CALL;
        builder->marks[lanes->lane_calls[i].last] |= STARTS_NODE | ENDS_NODE | STARTS_CALL | ENDS_CALL;
    }
    each_last_event(builder, mark_last_event);
    for (size_t i = 0; i < lanes->windows->steps.count; i++)
        if (backlog_before(lanes, i) != NO_EVENT)
            builder->marks[backlog_before(lanes, i)] |= ENDS_NODE;
    VEC_EACH (stream, &lanes->streams) {
        const struct stream_event *head = NULL;
        builder->marks[stream->end - 1] |= ENDS_NODE;
        for (uint32_t i = stream->first; i < stream->end; i++) {
            const struct stream_event *event = &lanes->events.items[i];
            if (head && !(builder->marks[i] & STARTS_NODE) && !(builder->marks[i - 1] & ENDS_NODE) &&
                event->thread == head->thread && event->issued_ns - head->issued_ns <= builder->grain_ns &&
                builder->grain_ns != EVERY_EVENT)
                continue;
            builder->marks[i - (head != NULL)] |= head ? ENDS_NODE : 0;
            builder->marks[i] |= STARTS_NODE;
            head = event;
            if (event->thread != NO_LANE)
                ask_for_cut(builder, event->thread, event->issued_ns, false);
        }
    }
}

// ---- Threads

struct thread_walk {
    struct graph_builder *builder;
    const struct thread *thread;
    struct thread_nodes *nodes;
    struct lane_point place;
    size_t cut, group, errand; // the next of each
    int64_t next_ns;           // before which nothing happens but work
    bool is_waiting;
};

static uint32_t add_thread_node(struct thread_walk *walk, int64_t time_ns)
{
    struct graph_builder *builder = walk->builder;
    uint32_t before = walk->nodes->count ? (uint32_t)builder->graph->nodes.count - 1 : 0;
    uint32_t node = add_node(builder, time_ns, time_ns - 1, walk->place);
    add_edge(builder, before, node, EDGE_ORDER, 0, false);
    walk->nodes->count += node > 0;
    return node;
}

static void cut_thread(struct thread_walk *walk, struct cut cut)
{
    int64_t since_ns = cut.time_ns - vec_last(&walk->builder->graph->nodes)->time_ns;
    if (!walk->is_waiting && since_ns > 0 && (cut.needed || since_ns > walk->builder->grain_ns))
        add_thread_node(walk, cut.time_ns);
}

static void end_wait_group(struct thread_walk *walk, struct wait_group *group)
{
    struct graph_builder *builder = walk->builder;
    const struct lane_call *call = NULL;
    for (uint32_t i = group->first; i < group->end; i++)
        if (walk->thread->waits.items[i].call != NO_SPAN)
            call = &builder->lanes->lane_calls[walk->thread->waits.items[i].call];
    if (call)
        add_part(builder, call->path, group->end_ns - group->start_ns);
    group->node = add_thread_node(walk, group->end_ns);
    builder->graph->nodes.items[group->node].is_transfer = call != NULL;
}

// Makes the nodes that are due by the instant, and notes when the next is.
static void reach(struct thread_walk *walk, int64_t time_ns)
{
    struct thread_nodes *nodes = walk->nodes;
    for (;;) {
        struct wait_group *group = walk->group < nodes->groups.count ? &nodes->groups.items[walk->group] : NULL;
        int64_t group_ns = !group ? INT64_MAX : walk->is_waiting ? group->end_ns : group->start_ns;
        int64_t cut_ns = walk->cut < nodes->cuts.count ? nodes->cuts.items[walk->cut].time_ns : INT64_MAX;
        walk->next_ns = min_i64(group_ns, cut_ns);
        if (walk->next_ns > time_ns)
            return;
        if (!group || cut_ns < group_ns) {
            cut_thread(walk, nodes->cuts.items[walk->cut++]);
        } else if (walk->is_waiting) {
            end_wait_group(walk, group);
            walk->is_waiting = false;
            walk->group++;
        } else {
            cut_thread(walk, (struct cut){group_ns, true});
            walk->is_waiting = true;
        }
    }
}

static uint32_t idle_path(struct thread_walk *walk, int64_t time_ns)
{
    const struct thread *thread = walk->thread;
    while (walk->errand < thread->errands.count && thread->errands.items[walk->errand].end_ns <= time_ns)
        walk->errand++;
    const struct errand *errand = walk->errand < thread->errands.count ? &thread->errands.items[walk->errand] : NULL;
    return errand && errand->start_ns <= time_ns ? errand->path : 0;
}

static NEVER_INLINE void add_cut_piece(struct thread_walk *walk, int64_t start_ns, int64_t end_ns, uint32_t path)
{
    for (int64_t until_ns; start_ns < end_ns; start_ns = until_ns) {
        if (walk->next_ns <= start_ns)
            reach(walk, start_ns);
        until_ns = min_i64(end_ns, walk->next_ns);
        if (!walk->is_waiting)
            add_part(walk->builder, path, until_ns - start_ns);
    }
}

static ALWAYS_INLINE void add_piece(void *context, int64_t start_ns, int64_t end_ns, const struct open_span *span)
{
    struct thread_walk *walk = context;
    uint32_t path = LIKELY(span->index != NO_SPAN) ? span->path : idle_path(walk, start_ns);
    if (LIKELY(end_ns <= walk->next_ns && !walk->is_waiting))
        add_part(walk->builder, path, end_ns - start_ns);
    else
        add_cut_piece(walk, start_ns, end_ns, path);
}

static ALWAYS_INLINE bool cut_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct cut *)a)->time_ns < ((const struct cut *)b)->time_ns;
}

static void add_thread_nodes(struct graph_builder *builder, uint32_t index)
{
    const struct thread *thread = &builder->lanes->threads.items[index];
    const struct track *track = &builder->lanes->worker->trace.tracks.items[thread->track];
    struct thread_nodes *nodes = &builder->threads[index];
    struct thread_walk walk = {builder, thread, nodes, {index, NO_EVENT}, .next_ns = INT64_MIN};
    struct sweep sweep;
    if (!sweep_init(&sweep, builder->heap, thread->extent.start_ns))
        return;
    sort_inline(builder->heap, nodes->cuts.items, nodes->cuts.count, sizeof(struct cut), cut_before, NULL);
    nodes->first = (uint32_t)builder->graph->nodes.count;
    add_thread_node(&walk, thread->extent.start_ns);
    const uint32_t *path = thread->paths;
    VEC_EACH (span, &track->spans) {
        if (builder->grain_ns == EVERY_EVENT) // without parts, it does not matter what ran
            break;
        if (*path != NO_PATH) {
            sweep_until(&sweep, span->start_ns, add_piece, &walk);
            sweep_open(&sweep,
                       (struct open_span){sweep_make_room(&sweep, span), (uint32_t)(path - thread->paths), *path});
        }
        path++;
    }
    sweep_until(&sweep, thread->extent.end_ns, add_piece, &walk);
    sweep_deinit(&sweep);
    reach(&walk, thread->extent.end_ns);
    cut_thread(&walk, (struct cut){thread->extent.end_ns, true});
}

static void add_thread_edges(struct graph_builder *builder, uint32_t index)
{
    const struct thread *thread = &builder->lanes->threads.items[index];
    VEC_EACH (group, &builder->threads[index].groups) {
        for (uint32_t i = group->first; group->node && i < group->end; i++) {
            const struct thread_wait *wait = &thread->waits.items[i];
            if (wait->call != NO_SPAN) {
                int64_t start_ns = builder->lanes->lane_calls[wait->call].start_ns;
                // Of the nodes at its start, the last before its end has waited for the call's issuer.
                uint32_t arrival = start_ns == group->start_ns ? group->node - 1 : node_by(builder, index, start_ns);
                builder->graph->calls[wait->call] =
                    (struct graph_call){arrival, group->node, group->start_ns - start_ns};
            } else if (keeps_edge(thread, group, i)) {
                add_edge_from(builder, wait->awaited, group->node, wait->kind, 0, wait->inferred);
            }
        }
    }
}

// ---- Streams

// Without launches, a long pause of a stream is the host's doing. With them it is known not to be.
static void add_gap(struct graph_builder *builder, const struct stream_event *event, int64_t gap_ns)
{
    enum { LONGEST_PAUSE_NS = 10000 };
    const struct lanes *lanes = builder->lanes;
    bool of_host = event->thread == NO_LANE && gap_ns > LONGEST_PAUSE_NS &&
                   (!lanes->has_launches || lanes->worker->trace.conventions.launches_optional);
    if (gap_ns)
        add_part(builder, of_host ? 0 : lanes->gap_path, gap_ns);
}

// A launch that came long before the stream was free adds nothing, if the node before follows the same node of the
// host.
static void add_launch_edge(struct graph_builder *builder, const struct stream_event *event, uint32_t node,
                            bool is_early, uint32_t *latest)
{
    uint32_t from = node_by(builder, event->thread, event->issued_ns);
    int64_t lag_ns = max_i64(event->issued_ns - builder->graph->nodes.items[from].time_ns, 0);
    if (from != *latest || !is_early)
        add_edge(builder, from, node, EDGE_LAUNCH, add_saturating(lag_ns, LAUNCH_LATENCY_NS), false);
    *latest = from;
}

static void add_stream_nodes(struct graph_builder *builder, const struct stream *stream, size_t *cursor)
{
    const struct lanes *lanes = builder->lanes;
    uint32_t before = NO_NODE, launcher = NO_NODE, head = stream->first;
    struct event_start head_start = {0};
    bool host_late = false;
    for (uint32_t i = stream->first; i < stream->end; i++) {
        const struct stream_event *event = &lanes->events.items[i];
        struct event_start start = event_start_of(lanes, i, cursor);
        if (builder->marks[i] & STARTS_NODE) {
            head = i;
            head_start = start;
            host_late = start.host_late;
        } else if (start.host_late && !start.gap_ns) {
            start.gap_ns = min_i64(event->start_ns - event[-1].end_ns, KERNEL_GAP_NS);
        }
        host_late |= start.host_late;
        add_gap(builder, event, start.gap_ns);
        struct lane_point place = {NO_LANE, i};
        uint32_t first =
            builder->marks[i] & STARTS_CALL ? add_node(builder, event->start_ns, event->issued_ns, place) : 0;
        add_part(builder, event->path, event->end_ns - event->start_ns);
        if (!(builder->marks[i] & ENDS_NODE))
            continue;
        uint32_t node = add_node(builder, event->end_ns, event->issued_ns - 1, place);
        builder->graph->nodes.items[node].is_transfer = builder->marks[i] & ENDS_CALL;
        if (first)
            add_edge(builder, first, node, EDGE_ORDER, 0, false);
        builder->events[head].head = first = first ? first : node;
        builder->events[i].end = node;
        const struct stream_event *launched = &lanes->events.items[head];
        if (before != NO_NODE || launched->thread == NO_LANE)
            add_edge(builder, before == NO_NODE ? 0 : before, first, EDGE_ORDER,
                     head_start.host_late ? KERNEL_GAP_NS : 0, false);
        if (launched->thread != NO_LANE)
            add_launch_edge(builder, launched, first,
                            !host_late && builder->grain_ns > 0 &&
                                head_start.free_ns - launched->issued_ns > builder->grain_ns,
                            &launcher);
        before = node;
    }
}

static void add_stream_edges(struct graph_builder *builder)
{
    const struct lanes *lanes = builder->lanes;
    VEC_EACH (wait, &lanes->stream_waits)
        add_edge(builder, builder->events[wait->awaited].end, builder->events[wait->event].head, EDGE_STREAM, 0,
                 wait->inferred);
    for (size_t i = 0; i < lanes->calls->count; i++) {
        const struct lane_call *call = &lanes->lane_calls[i];
        if (call->last != NO_EVENT)
            builder->graph->calls[i] =
                (struct graph_call){builder->events[call->first].head, builder->events[call->last].end,
                                    lanes->events.items[call->last].start_ns - call->start_ns};
    }
}

// ---- Steps

static void bound_by_event(struct graph_builder *builder, size_t step, uint32_t event)
{
    add_edge(builder, builder->events[event].end, builder->graph->steps[step].end, EDGE_ORDER, 0, false);
}

static void add_step_nodes(struct graph_builder *builder)
{
    const struct lanes *lanes = builder->lanes;
    const struct lane_point nowhere = {NO_LANE, NO_EVENT};
    for (size_t i = 0; i < lanes->windows->steps.count; i++) {
        const struct step *step = &lanes->windows->steps.items[i];
        struct graph_step *bounds = &builder->graph->steps[i];
        bounds->start = add_node(builder, step->window.start_ns, step->marker.start_ns, nowhere);
        bounds->end = add_node(builder, step->window.end_ns, step->marker.start_ns, nowhere);
        if (i || !host_bounds_steps(lanes))
            add_edge(builder, i ? bounds[-1].end : 0, bounds->start, EDGE_ORDER, 0, false);
        if (host_bounds_steps(lanes)) {
            struct lane_point start = {0, NO_EVENT, min_i64(step->marker.start_ns, step->window.start_ns)};
            struct lane_point end = {0, NO_EVENT, min_i64(step->marker.end_ns, step->window.end_ns)};
            end.time_ns = min_i64(end.time_ns, lanes->threads.items->extent.end_ns);
            add_edge_from(builder, start, bounds->start, EDGE_ORDER, 0, false);
            add_edge_from(builder, end, bounds->end, EDGE_ORDER, 0, false);
        }
        if (backlog_before(lanes, i) != NO_EVENT)
            add_edge(builder, builder->events[backlog_before(lanes, i)].end, bounds->start, EDGE_ORDER, 0, false);
        add_edge(builder, bounds->start, bounds->end, EDGE_ORDER, 0, false);
    }
    each_last_event(builder, bound_by_event);
}

// ---- Slack

// A counting sort by the node that they lead to.
static void sort_edges(struct graph_builder *builder)
{
    struct graph *graph = builder->graph;
    struct graph_edge *sorted = heap_resize(builder->heap, NULL, graph->edges.count + 1, sizeof *sorted);
    if (!sorted)
        return;
    VEC_EACH (edge, &graph->edges)
        graph->nodes.items[edge->to].first_edge++;
    uint32_t end = 0;
    VEC_EACH (node, &graph->nodes)
        node->first_edge = end += node->first_edge;
    for (size_t i = graph->edges.count; i-- > 0;)
        sorted[--graph->nodes.items[graph->edges.items[i].to].first_edge] = graph->edges.items[i];
    heap_free(builder->heap, graph->edges.items);
    graph->edges.items = sorted;
    graph->edges.capacity = graph->edges.count + 1;
}

// An edge that the times contradict has no slack. What is left over goes to the lag of the edge that came last.
static void settle_node(struct graph *graph, const struct graph_node *node)
{
    struct graph_edge *edges = graph->edges.items, *latest = NULL;
    for (struct graph_edge *edge = edges + node->first_edge; edge < edges + node[1].first_edge; edge++) {
        int64_t room_ns = max_i64(node->time_ns - node->own_ns - graph->nodes.items[edge->from].time_ns, 0);
        edge->lag_ns = min_i64(edge->lag_ns, room_ns);
        edge->slack_ns = room_ns - edge->lag_ns;
        latest = !latest || edge->slack_ns < latest->slack_ns ? edge : latest;
    }
    if (latest) {
        latest->lag_ns += latest->slack_ns;
        latest->slack_ns = 0;
    }
}

// ---- All stages

// About as much as they will take, so that they are seldom moved.
static void make_room(struct graph_builder *builder)
{
    const struct lanes *lanes = builder->lanes;
    size_t count = 2 * (lanes->windows->steps.count + lanes->calls->count + 1);
    for (size_t i = 0; i < lanes->threads.count; i++)
        count += builder->threads[i].cuts.count + 2 * builder->threads[i].groups.count + 2;
    for (size_t i = 0; i < lanes->events.count; i++)
        count += (builder->marks[i] & ENDS_NODE) != 0;
    (void)vec_reserve(builder->heap, &builder->graph->nodes, count);
    if (builder->grain_ns == EVERY_EVENT)
        return;
    (void)vec_reserve(builder->heap, &builder->graph->edges, 2 * count);
    (void)vec_reserve(builder->heap, &builder->graph->parts, 4 * count);
}

static void build(struct graph_builder *builder)
{
    const struct lanes *lanes = builder->lanes;
    const struct lane_point nowhere = {NO_LANE, NO_EVENT};
    for (size_t i = 0; i < lanes->calls->count; i++)
        builder->graph->calls[i] = (struct graph_call){NO_NODE, NO_NODE};
    for (uint32_t i = 0; i < lanes->threads.count; i++)
        group_waits(builder, i);
    mark_events(builder);
    for (size_t i = 0; lanes->threads.count && i < lanes->windows->steps.count; i++) {
        const struct step *step = &lanes->windows->steps.items[i];
        ask_for_cut(builder, 0, min_i64(step->marker.start_ns, step->window.start_ns), true);
        ask_for_cut(builder, 0, min_i64(step->marker.end_ns, step->window.end_ns), true);
    }
    make_room(builder);
    add_node(builder, lanes->worker->extent.start_ns, lanes->worker->extent.start_ns, nowhere);
    for (uint32_t i = 0; i < lanes->threads.count && !heap_failed(builder->heap); i++)
        add_thread_nodes(builder, i);
    if (heap_failed(builder->heap))
        return;
    size_t cursor = 0;
    VEC_EACH (stream, &lanes->streams)
        add_stream_nodes(builder, stream, &cursor);
    for (uint32_t i = 0; i < lanes->threads.count; i++)
        add_thread_edges(builder, i);
    add_stream_edges(builder);
    add_step_nodes(builder);
    if (builder->grain_ns == EVERY_EVENT)
        return;
    add_node(builder, 0, 0, nowhere);
    if (!heap_failed(builder->heap))
        sort_edges(builder);
    if (heap_failed(builder->heap))
        return;
    builder->graph->nodes.count--;
    VEC_EACH (node, &builder->graph->nodes)
        settle_node(builder->graph, node);
}

bool graph_init(struct graph *graph, const struct lanes *lanes, int64_t grain_ns)
{
    struct heap *heap = lanes->heap;
    *graph = (struct graph){.lanes = lanes,
                            .calls = HEAP_ARRAY(heap, struct graph_call, lanes->calls->count),
                            .steps = HEAP_ARRAY(heap, struct graph_step, lanes->windows->steps.count)};
    struct graph_builder builder = {graph,
                                    lanes,
                                    heap,
                                    grain_ns,
                                    HEAP_ARRAY(heap, struct thread_nodes, lanes->threads.count),
                                    HEAP_ARRAY(heap, uint8_t, lanes->events.count),
                                    HEAP_ARRAY(heap, struct event_nodes, lanes->events.count),
                                    HEAP_ARRAY(heap, struct path_time, lanes->paths.items.count),
                                    HEAP_ARRAY(heap, uint32_t, lanes->paths.items.count + 1)};
    if (heap_failed(heap))
        return false;
    build(&builder);
    for (size_t i = 0; i < lanes->threads.count; i++) {
        vec_free(heap, &builder.threads[i].cuts);
        vec_free(heap, &builder.threads[i].groups);
    }
    heap_free(heap, builder.threads);
    heap_free(heap, builder.marks);
    heap_free(heap, builder.events);
    heap_free(heap, builder.times);
    heap_free(heap, builder.timed_paths);
    return !heap_failed(heap);
}

void graph_deinit(struct graph *graph)
{
    struct heap *heap = graph->lanes->heap;
    vec_free(heap, &graph->nodes);
    vec_free(heap, &graph->parts);
    vec_free(heap, &graph->edges);
    heap_free(heap, graph->calls);
    heap_free(heap, graph->steps);
}
