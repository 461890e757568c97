// The tables that trace memory to ops: `allocations`, `memory_at_peak` and `operator_memory`. One pass over a worker's
// memory events finds each event's op, each allocation's release, and each device's peak.
#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"
#include "frameworks/pytorch/allocator.h"

// ---- Ops and lifetimes

#define NO_EVENT SIZE_MAX

struct allocation {
    size_t release;  // the next release of an allocation's address, or NO_EVENT
    uint32_t op;     // the innermost op on the event's track that holds its time, or NO_SPAN
    uint32_t device; // in `devices`
};

struct memory_device {
    uint32_t name;
    bool has_addresses;
    size_t peak; // the first event after which the level is highest; NO_EVENT if it never passes 0
    int64_t level_bytes, peak_bytes;
    struct map live; // while it is built: by address, the allocation's index plus 1
};

struct allocations {
    struct allocation *of; // by the worker's memory event
    VEC(struct memory_device) devices;
};

static bool event_allocates(const struct memory_event *event) { return !event->refused && event->bytes > 0; }

// The paths of the ops that made memory events, in one table. Start as `{groups_of(ctx, table), allocations}`.
struct event_paths {
    struct row_groups groups;
    const struct allocations *allocations;
    uint32_t **by_track;
    uint32_t *by_stack;
    VEC(uint32_t) pending; // stacks that have no path yet
};

// How far the search for ops has come on one track. Events come in time order, so each track is passed once.
struct op_cursor {
    uint32_t next; // the first span that has not started
    uint32_t op;   // plus 1: the last op that started and may not have ended
};

static uint32_t op_at(const struct track *track, const struct op_track *ops, struct op_cursor *cursor, int64_t time_ns)
{
    const struct span *spans = track->spans.items;
    uint32_t op = cursor->op - 1;
    for (; cursor->next < track->spans.count && spans[cursor->next].start_ns <= time_ns; cursor->next++)
        op = span_is(&spans[cursor->next], ROLES_OPS) ? cursor->next : op;
    while (op != NO_SPAN && (spans[op].end_ns <= time_ns || ops->flags[op] & OP_FOLDED))
        op = ops->parents[op];
    cursor->op = op + 1;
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

static void build_allocations(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    struct allocations *allocations = value;
    const struct op_tree *tree = context_op_tree(ctx);
    struct op_cursor *cursors = HEAP_ARRAY(ctx->heap, struct op_cursor, worker->trace.tracks.count);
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
                            &cursors[event->track], event->time_ns);
        allocations->of[i] = (struct allocation){NO_EVENT, op, (uint32_t)(device - allocations->devices.items)};
        if (!event->refused)
            follow_event(allocations, device, event, i);
    }
    VEC_EACH (device, &allocations->devices)
        map_deinit(&device->live);
    heap_free(ctx->heap, cursors);
}

// Null for a worker without memory events, and when the heap has failed.
static const struct allocations *context_allocations(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct allocations), build_allocations};
    return ctx->worker->trace.memory.count ? context_cached(ctx, &key) : NULL;
}

// 0 when the heap fails.
static uint32_t stack_path(struct event_paths *paths, uint32_t stack)
{
    const struct worker_context *ctx = paths->groups.ctx;
    const struct samples *samples = &ctx->worker->samples;
    if (!paths->by_stack && !(paths->by_stack = HEAP_ARRAY(ctx->heap, uint32_t, pathtree_size(&samples->stacks))))
        return 0;
    uint32_t above = stack;
    while (above && !paths->by_stack[above] && vec_push(ctx->heap, &paths->pending, above))
        above = samples_caller(samples, above);
    while (paths->pending.count) {
        uint32_t next = paths->pending.items[--paths->pending.count], name = samples_leaf(samples, next)->name;
        paths->by_stack[next] =
            groups_path(&paths->groups, paths->by_stack[above], name, worker_text(ctx->worker, name));
        above = next;
    }
    return paths->by_stack[stack];
}

// Its stack, or else its ops. 0 for an event that has neither, and when the heap fails.
static uint32_t event_path(struct event_paths *paths, size_t event)
{
    const struct worker_context *ctx = paths->groups.ctx;
    if (ctx->worker->trace.memory.items[event].stack)
        return stack_path(paths, ctx->worker->trace.memory.items[event].stack);
    uint32_t op = paths->allocations->of[event].op, track = ctx->worker->trace.memory.items[event].track;
    if (op == NO_SPAN || heap_failed(ctx->heap))
        return 0;
    if (!paths->by_track && !(paths->by_track = HEAP_ARRAY(ctx->heap, uint32_t *, ctx->worker->trace.tracks.count)))
        return 0;
    if (!paths->by_track[track])
        paths->by_track[track] = groups_op_paths(&paths->groups, track);
    return paths->by_track[track] ? paths->by_track[track][op] : 0;
}

// ---- `allocations`

#define ALLOCATIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name.") \
    X(id, NUMBER, KEY, "Its place among the worker's allocations, from 1.") \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(path, PATH, KEY, "The ops or frames that made it, from the outermost down, joined by `;`.") \
    X(size_bytes, BYTES, SUM, "Its size.") \
    X(time_ns, TIME, MIN, "When it was made. Null if that was before recording.") \
    X(lifetime_ns, DURATION, MAX, "The time until it was released. Null if the trace has no release of its address.")

struct allocations_row {
    ALLOCATIONS_COLUMNS(ROW_FIELD)
};

static void digest_allocations(struct worker_context *ctx, struct table *table)
{
    const struct memory_event *events = ctx->worker->trace.memory.items;
    struct event_paths paths = {groups_of(ctx, table), context_allocations(ctx)};
    for (size_t i = 0; paths.allocations && i < ctx->worker->trace.memory.count; i++) {
        if (!event_allocates(&events[i]))
            continue;
        size_t release = paths.allocations->of[i].release;
        struct allocations_row *row = table_add(table);
        row->id = (int64_t)table->row_count;
        row->device = context_text(ctx, table, events[i].device);
        row->path = path_cell(event_path(&paths, i));
        row->size_bytes = events[i].bytes;
        row->time_ns = events[i].is_earlier ? UNKNOWN : context_time(ctx, events[i].time_ns);
        row->lifetime_ns = release == NO_EVENT ? UNKNOWN : events[release].time_ns - events[i].time_ns;
    }
}

static const struct column allocations_columns[] = {ALLOCATIONS_COLUMNS(COLUMN)};

const struct analysis allocations_analysis = {
    .table = {"allocations", "Each allocation, with its ops and its lifetime.", TABLE_COLUMNS(allocations_columns),
              .largest_first = "size_bytes", .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest_allocations,
    .per_event = true,
};

// ---- `memory_at_peak`

#define MEMORY_AT_PEAK_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(path, PATH, KEY, \
      "The ops or frames that allocated it, from the outermost down, joined by `;`. `(allocated earlier)` is the " \
      "rest of the peak, and null is outside any op.") \
    X(live_bytes, BYTES, MEAN, "The memory allocated there that was still in use at the peak.") \
    X(share_pct, PERCENT, MEAN, "Its share of the peak.") \
    X(allocations, COUNT, MEAN, "How many allocations that memory consists of.") \
    X(peak_time_ns, TIME, MIN, "When the peak was first reached.")

struct memory_at_peak_row {
    MEMORY_AT_PEAK_COLUMNS(ROW_FIELD)
};

static void add_live(struct row_groups *groups, const struct memory_device *device, uint32_t path, int64_t size_bytes,
                     int64_t allocations)
{
    const struct worker_context *ctx = groups->ctx;
    uint32_t key[] = {device->name, path};
    bool is_new;
    struct memory_at_peak_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new) {
        row->device = context_text(ctx, groups->table, device->name);
        row->path = path_cell(path);
        row->peak_time_ns = context_time(ctx, ctx->worker->trace.memory.items[device->peak].time_ns);
    }
    cell_add(&row->live_bytes, size_bytes);
    cell_add(&row->allocations, allocations);
    row->share_pct = percent_cell(row->live_bytes, device->peak_bytes);
}

static void digest_memory_at_peak(struct worker_context *ctx, struct table *table)
{
    const struct allocations *allocations = context_allocations(ctx);
    int64_t *live_bytes = allocations ? HEAP_ARRAY(ctx->heap, int64_t, allocations->devices.count) : NULL;
    if (!live_bytes)
        return;
    struct event_paths paths = {groups_of(ctx, table), allocations};
    for (size_t i = 0; i < ctx->worker->trace.memory.count; i++) {
        const struct memory_event *event = &ctx->worker->trace.memory.items[i];
        const struct allocation *allocation = &allocations->of[i];
        const struct memory_device *device = &allocations->devices.items[allocation->device];
        if (!event_allocates(event) || event->address == UNKNOWN || device->peak == NO_EVENT || i > device->peak ||
            allocation->release <= device->peak)
            continue;
        add_live(&paths.groups, device, event_path(&paths, i), event->bytes, 1);
        accumulate(&live_bytes[allocation->device], event->bytes);
    }
    for (size_t i = 0; i < allocations->devices.count; i++) {
        const struct memory_device *device = &allocations->devices.items[i];
        if (device->has_addresses && device->peak_bytes > live_bytes[i])
            add_live(&paths.groups, device, table_path(table, 0, BYTES(ALLOCATED_EARLIER_NAME)),
                     device->peak_bytes - live_bytes[i], UNKNOWN);
    }
}

static const struct column memory_at_peak_columns[] = {MEMORY_AT_PEAK_COLUMNS(COLUMN)};

const struct analysis memory_at_peak_analysis = {
    .table = {"memory_at_peak", "The memory in use at a device's peak, by the ops or the stack that allocated it.",
              "A device's rows add up to the highest level of `memory_curve`.", TABLE_COLUMNS(memory_at_peak_columns),
              .largest_first = "live_bytes",
              .when_empty = "memory events with addresses: " ALLOCATOR_HOW_TO_RECORD_ADDRESSES},
    .digest = digest_memory_at_peak,
};

// ---- `operator_memory`

#define OPERATOR_MEMORY_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name. Null for what happened outside any op.") \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(allocations, COUNT, SUM, "How many allocations it and its child ops made.") \
    X(allocated_bytes, BYTES, SUM, "The total size of those allocations.") \
    X(net_bytes, BYTES, SUM, "`allocated_bytes` minus what it and its child ops released.") \
    X(self_allocations, COUNT, SUM, "How many allocations it made directly.") \
    X(self_allocated_bytes, BYTES, SUM, "The total size of the allocations that it made directly.") \
    X(self_net_bytes, BYTES, SUM, "`self_allocated_bytes` minus what it released directly.")

struct operator_memory_row {
    OPERATOR_MEMORY_COLUMNS(ROW_FIELD)
};

struct memory_traffic {
    int64_t allocations, allocated_bytes, net_bytes;
};

// The events of one device under one path of ops. Summing by path first keeps the work for an event constant,
// however deep its op lies.
struct allocation_site {
    uint32_t path, device;
    size_t parent; // plus 1; always an earlier site
    struct memory_traffic self, total;
};

struct allocation_sites {
    struct event_paths paths;
    struct map numbers;
    VEC(struct allocation_site) all;
    VEC(uint32_t) pending;
};

static void traffic_add(struct memory_traffic *sum, struct memory_traffic more)
{
    sum->allocations += more.allocations;
    accumulate(&sum->allocated_bytes, more.allocated_bytes);
    accumulate(&sum->net_bytes, more.net_bytes);
}

// Finds the site, or makes it and any that are missing above it. Null when the heap fails.
static struct allocation_site *site_of(struct allocation_sites *sites, uint32_t path, uint32_t device)
{
    struct heap *heap = sites->numbers.heap;
    size_t number;
    while (!(number = map_get(&sites->numbers, map_pair(path, device))) && vec_push(heap, &sites->pending, path) &&
           (path = path ? pathtree_node(&sites->paths.groups.table->paths, path).parent : 0))
        ;
    while (sites->pending.count) {
        path = sites->pending.items[--sites->pending.count];
        vec_push(heap, &sites->all, (struct allocation_site){.path = path, .device = device, .parent = number});
        number = *map_at(&sites->numbers, map_pair(path, device)) = sites->all.count;
    }
    return number && !heap_failed(heap) ? &sites->all.items[number - 1] : NULL;
}

static void add_site(struct row_groups *rows, const struct allocation_site *site)
{
    struct table *table = rows->table;
    uint32_t key[] = {site->path ? pathtree_node(&table->paths, site->path).name : 0, site->device};
    bool is_new;
    struct operator_memory_row *row = groups_row(rows, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct operator_memory_row){.name = key[0] ? key[0] : UNKNOWN,
                                            .device = context_text(rows->ctx, table, site->device)};
    row->allocations += site->total.allocations;
    accumulate(&row->allocated_bytes, site->total.allocated_bytes);
    accumulate(&row->net_bytes, site->total.net_bytes);
    row->self_allocations += site->self.allocations;
    accumulate(&row->self_allocated_bytes, site->self.allocated_bytes);
    accumulate(&row->self_net_bytes, site->self.net_bytes);
}

static void digest_operator_memory(struct worker_context *ctx, struct table *table)
{
    if (ctx->worker->trace.segments.count) // its events have stacks, and no ops
        return;
    struct allocation_sites sites = {.paths = {groups_of(ctx, table), context_allocations(ctx)},
                                     .numbers.heap = ctx->heap};
    for (size_t i = 0; sites.paths.allocations && i < ctx->worker->trace.memory.count; i++) {
        const struct memory_event *event = &ctx->worker->trace.memory.items[i];
        if (event->refused || event->bytes == UNKNOWN)
            continue;
        struct allocation_site *site = site_of(&sites, event_path(&sites.paths, i), event->device);
        if (!site)
            return;
        traffic_add(&site->self, (struct memory_traffic){event->bytes > 0, max_i64(event->bytes, 0), event->bytes});
    }
    for (size_t i = sites.all.count; i-- > 0;) {
        struct allocation_site *site = &sites.all.items[i];
        traffic_add(&site->total, site->self);
        if (site->parent)
            traffic_add(&sites.all.items[site->parent - 1].total, site->total);
        add_site(&sites.paths.groups, site);
    }
}

static const struct column operator_memory_columns[] = {OPERATOR_MEMORY_COLUMNS(COLUMN)};

const struct analysis operator_memory_analysis = {
    .table = {"operator_memory", "What each operator allocates and releases.",
              "An event belongs to the innermost op that was running on its thread.",
              TABLE_COLUMNS(operator_memory_columns), .largest_first = "allocated_bytes",
              .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest_operator_memory,
};
