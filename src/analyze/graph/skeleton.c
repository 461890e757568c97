// Chooses how finely to keep a worker's graph, and packs it.
#include "analyze/graph/skeleton.h"

#include "analyze/graph/graph.h"
#include "analyze/graph/path.h"
#include "frameworks/framework.h"
#include "io/wire.h"

// A small job keeps every launch. In a large one, a grain of time may be misplaced wherever the critical path goes from
// the host to a device, which it does about once for each wait of the host.
static int64_t grain_of(const struct lanes *lanes)
{
    enum { EVENTS_KEPT_WHOLE = 50000, GRAINS_A_STEP = 256, FINE_STEPS = 16, LEAST_GRAINS_A_STEP = 32 };
    enum { GRAINS_A_WAIT = 4, EVENTS_A_GRAIN = 64 };
    int64_t workers = max_i64(lanes->worker->world_size, 1), steps = (int64_t)lanes->windows->steps.count;
    int64_t events = (int64_t)lanes->events.count, waits = 0, length_ns = 0;
    if (events <= EVENTS_KEPT_WHOLE / workers)
        return 0;
    VEC_EACH (thread, &lanes->threads)
        VEC_EACH (wait, &thread->waits)
            waits += wait->awaited.event != NO_EVENT && !wait->full_queue;
    VEC_EACH (step, &lanes->windows->steps)
        accumulate(&length_ns, interval_length(step->window));
    int64_t grains = max_i64(GRAINS_A_STEP * min_i64(steps, FINE_STEPS), LEAST_GRAINS_A_STEP * steps);
    return length_ns / (max_i64(grains, events / EVENTS_A_GRAIN) + GRAINS_A_WAIT * waits);
}

// ---- Names

struct packer {
    const struct lanes *lanes;
    struct table *table;
    struct buffer out;
    struct map places; // of names, by cell
    int64_t name_count;
    size_t calls_guess;
};

static ALWAYS_INLINE void add_numbers(struct buffer *out, const int64_t *numbers, size_t count)
{
    if (!vec_reserve(out->heap, out, count * PB_VARINT_MAX))
        return;
    char *to = out->items + out->count;
    for (size_t i = 0; i < count; i++)
        to = wire_put(to, numbers[i]);
    out->count = (size_t)(to - out->items);
}

static int64_t place_of_name(struct packer *packer, struct bytes text)
{
    int64_t cell = table_intern(packer->table, text);
    uint64_t *place = cell == UNKNOWN ? NULL : map_at(&packer->places, (uint64_t)cell);
    if (place && !*place) {
        *place = (uint64_t)++packer->name_count;
        ((struct skeleton_row *)table_add(packer->table))->name = cell;
    }
    return place ? (int64_t)*place : 0;
}

static void pack_paths(struct packer *packer)
{
    const struct call_paths *paths = &packer->lanes->paths;
    CLEANUP(buffer_deinit) struct buffer scratch = {.heap = paths->heap};
    int64_t *places = HEAP_ARRAY(paths->heap, int64_t, paths->names.count);
    if (!places)
        return;
    for (size_t i = 1; i < paths->names.count; i++)
        places[i] = place_of_name(
            packer, frame_without_address(worker_text(paths->worker, paths->names.items[i].text), &scratch));
    wire_add_size(&packer->out, paths->items.count - 1);
    for (size_t i = 1; i < paths->items.count; i++) {
        const struct call_path *path = &paths->items.items[i];
        const struct path_name *name = &paths->names.items[path->name];
        const int64_t numbers[] = {(int64_t)i - path->parent, places[path->name],     name->kind,
                                   name->remedy.kind,         name->remedy.saved_pct, path->calls};
        add_numbers(&packer->out, numbers, COUNT_OF(numbers));
    }
    heap_free(paths->heap, places);
}

// ---- The graph

static int64_t calls_before(struct packer *packer, int64_t time_ns)
{
    const struct worker_calls *calls = packer->lanes->calls;
    packer->calls_guess = COUNT_UNTIL_FROM(calls->items, calls->count, issued_ns, time_ns, packer->calls_guess);
    return (int64_t)packer->calls_guess;
}

// From 1; 0 outside all steps. Work belongs to the step in which the host asked for it or, if that is not known, ran.
static int64_t step_of(const struct lanes *lanes, const struct graph_node *node)
{
    const struct step *steps = lanes->windows->steps.items;
    size_t count = lanes->windows->steps.count;
    bool as_it_ran = node->place.event != NO_EVENT && (lanes->events.items[node->place.event].thread == NO_LANE ||
                                                       lanes->worker->trace.conventions.steps_as_marked);
    if (as_it_ran) {
        count = COUNT_UNTIL(steps, count, window.start_ns, node->time_ns - 1);
        return count && node->time_ns <= steps[count - 1].window.end_ns ? (int64_t)count : 0;
    }
    size_t begun = COUNT_UNTIL(steps, count, marker.start_ns, node->issued_ns);
    return begun < count || (count && node->issued_ns <= steps[count - 1].marker.end_ns) ? (int64_t)begun : 0;
}

// A file that was cut short often has the host's part of steps whose device events it has lost. Their waits would pass
// for work, so only the steps that end by this time are counted.
static int64_t whole_until(const struct lanes *lanes)
{
    bool is_cut = false;
    VEC_EACH (notice, &lanes->worker->notices)
        is_cut |= notice->kind == NOTICE_input_cut_short || notice->kind == NOTICE_input_damaged;
    if (!is_cut || !(lanes->worker->trace.roles & ROLES(ROLE_CALL)) || !lanes->windows->marked)
        return INT64_MAX;
    int64_t until_ns = INT64_MIN;
    VEC_EACH (stream, &lanes->streams)
        until_ns = max_i64(until_ns, lanes->events.items[stream->end - 1].order_ns);
    return until_ns;
}

static void pack_steps(struct packer *packer, const struct graph *graph)
{
    enum { LONGEST_SCHEDULING_NS = 50000000 }; // in a longer gap, a server waits for requests
    const struct step_windows *windows = packer->lanes->windows;
    int64_t whole_ns = whole_until(packer->lanes);
    wire_add_size(&packer->out, windows->steps.count);
    for (size_t i = 0; i < windows->steps.count; i++) {
        const struct step *step = &windows->steps.items[i];
        const int64_t numbers[] = {place_of_name(packer, step->label),
                                   step->counted && step->marker.end_ns <= whole_ns,
                                   interval_length(step->window),
                                   i && windows->serving && step->gap_ns <= LONGEST_SCHEDULING_NS ? step->gap_ns
                                                                                                  : UNKNOWN,
                                   graph->steps[i].start,
                                   graph->steps[i].end,
                                   calls_before(packer, step->marker.start_ns - 1)};
        add_numbers(&packer->out, numbers, COUNT_OF(numbers));
    }
}

static void pack_calls(struct packer *packer, const struct graph *graph)
{
    wire_add_size(&packer->out, packer->lanes->calls->count);
    for (size_t i = 0; i < packer->lanes->calls->count; i++) {
        const struct graph_call *call = &graph->calls[i];
        const int64_t numbers[] = {call->end == NO_NODE ? 0 : call->end, // the origin ends no call
                                   call->end == NO_NODE ? 0 : (int64_t)call->end - call->arrival, call->before_ns};
        add_numbers(&packer->out, numbers, COUNT_OF(numbers));
    }
}

static void pack_nodes(struct packer *packer, const struct graph *graph)
{
    struct buffer *out = &packer->out;
    int64_t step = 0, calls = 0;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const struct graph_node *node = &graph->nodes.items[i];
        uint32_t edge_count = node[1].first_edge - node->first_edge, part_count = node[1].first_part - node->first_part;
        if (!vec_reserve(out->heap, out, (4 + 4 * (size_t)edge_count + 2 * (size_t)part_count) * PB_VARINT_MAX))
            return;
        int64_t earlier_step = step, earlier_calls = calls;
        char *to = wire_put(out->items + out->count, (step = step_of(packer->lanes, node)) - earlier_step);
        to = wire_put(to, (calls = calls_before(packer, node->issued_ns - 1)) - earlier_calls);
        to = wire_put(to, edge_count);
        for (uint32_t at = 0; at < edge_count; at++) {
            struct graph_edge edge = graph->edges.items[node->first_edge + at];
            to = wire_put(to, (int64_t)i - edge.from);
            to = wire_put(to, edge.kind * 2 + edge.inferred);
            to = wire_put(to, edge.lag_ns);
            to = wire_put(to, edge.slack_ns);
        }
        to = wire_put(to, part_count);
        for (uint32_t at = 0; at < part_count; at++) {
            struct graph_part part = graph->parts.items[node->first_part + at];
            to = wire_put(wire_put(to, part.path), part.ns);
        }
        out->count = (size_t)(to - out->items);
    }
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct lanes *lanes = context_lanes(ctx);
    struct graph graph;
    if (!lanes || !lanes->windows->steps.count || !graph_init(&graph, lanes, grain_of(lanes)))
        return;
    const struct worker *worker = ctx->worker;
    struct packer packer = {lanes, table, {.heap = ctx->heap}, {.heap = ctx->heap}};
    table_add(table);
    wire_add(&packer.out, (lanes->windows->marked ? SKELETON_MARKED : 0) |
                              (lanes->windows->serving ? SKELETON_SERVING : 0) |
                              (lanes->streams.count ? SKELETON_DEVICE : 0) |
                              (worker->trace.roles & ROLES_WORK && lanes->has_steps ? SKELETON_WORKS : 0) |
                              (critical_path_is_approximate(worker) ? SKELETON_GUESSED : 0));
    wire_add(&packer.out, worker->trace.framework);
    wire_add(&packer.out, worker->rank);
    wire_add_size(&packer.out, graph.nodes.count);
    wire_add_size(&packer.out, graph.edges.count);
    wire_add_size(&packer.out, graph.parts.count);
    pack_steps(&packer, &graph);
    pack_paths(&packer);
    pack_calls(&packer, &graph);
    pack_nodes(&packer, &graph);
    int64_t packed = table_binary(table, buffer_bytes(&packer.out));
    if (table->row_count)
        ((struct skeleton_row *)table_row(table, 0))->graph = packed;
    buffer_deinit(&packer.out);
    map_deinit(&packer.places);
    graph_deinit(&graph);
}

static const struct column columns[] = {SKELETON_COLUMNS(COLUMN)};

const struct analysis skeleton_analysis = {
    .table = {"skeleton", "", TABLE_COLUMNS(columns)},
    .digest = digest,
    .internal = true,
    .saved = true,
};
