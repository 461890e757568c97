#include "analyze/memory/lifetimes.h"

#include "analyze/operators/op_tree.h"

// Events come in time order, so each track is passed once.
struct place {
    uint32_t next; // the first span that has not started
    uint32_t op;   // plus 1: the last op that started and may not have ended
};

static uint32_t op_at(const struct track *track, const struct op_track *ops, struct place *place, int64_t time_ns)
{
    const struct span *spans = track->spans.items;
    uint32_t op = place->op - 1;
    for (; place->next < track->spans.count && spans[place->next].start_ns <= time_ns; place->next++)
        op = span_is(&spans[place->next], ROLES_OPS) ? place->next : op;
    while (op != NO_SPAN && (spans[op].end_ns <= time_ns || ops->flags[op] & OP_FOLDED))
        op = ops->parents[op];
    place->op = op + 1;
    return op;
}

static void follow_event(struct allocations *allocations, struct memory_device *device,
                         const struct memory_event *event, size_t index)
{
    device->level_bytes = memory_level_after(event, device->level_bytes);
    if (device->level_bytes > device->peak_bytes) {
        device->peak_bytes = device->level_bytes;
        device->peak = index;
    }
    if (event->address == UNKNOWN || event->bytes == UNKNOWN || !event->bytes)
        return;
    device->has_addresses = true;
    // An address that is given out twice was released in between, though the trace does not show it.
    uint64_t *live = map_at(&device->live, (uint64_t)event->address);
    if (*live)
        allocations->of[*live - 1].release = index;
    *live = event->bytes > 0 ? index + 1 : 0;
}

static void build(struct worker_context *ctx, void *part)
{
    const struct worker *worker = ctx->worker;
    struct allocations *allocations = part;
    const struct op_tree *tree = context_op_tree(ctx);
    struct place *places = HEAP_ARRAY(ctx->heap, struct place, worker->trace.tracks.count);
    allocations->of = HEAP_ARRAY(ctx->heap, struct allocation, worker->trace.memory.count);
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    for (size_t i = 0; i < worker->trace.memory.count && !heap_failed(ctx->heap); i++) {
        const struct memory_event *event = &worker->trace.memory.items[i];
        struct memory_device *device =
            map_item(&numbers, event->device, &allocations->devices,
                     (struct memory_device){.name = event->device, .peak = NO_EVENT, .live.heap = ctx->heap});
        if (!device)
            return;
        uint32_t op = op_at(&worker->trace.tracks.items[event->track], &tree->tracks[event->track],
                            &places[event->track], event->time_ns);
        allocations->of[i] = (struct allocation){NO_EVENT, op, (uint32_t)(device - allocations->devices.items)};
        if (!event->refused)
            follow_event(allocations, device, event, i);
    }
    VEC_EACH (device, &allocations->devices)
        map_deinit(&device->live);
    heap_free(ctx->heap, places);
}

const struct allocations *context_allocations(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct allocations), build};
    return ctx->worker->trace.memory.count ? context_cached(ctx, &part) : NULL;
}

uint32_t event_path(struct event_paths *paths, size_t event)
{
    const struct worker_context *ctx = paths->groups.ctx;
    uint32_t op = paths->allocations->of[event].op, track = ctx->worker->trace.memory.items[event].track;
    if (op == NO_SPAN || heap_failed(ctx->heap))
        return 0;
    if (!paths->by_track && !(paths->by_track = HEAP_ARRAY(ctx->heap, uint32_t *, ctx->worker->trace.tracks.count)))
        return 0;
    if (!paths->by_track[track])
        paths->by_track[track] = groups_op_paths(&paths->groups, track);
    return paths->by_track[track] ? paths->by_track[track][op] : 0;
}
