// PyTorch's memory snapshots. They hold the allocator's state at the end and the history that led to it, so levels are
// worked out backwards. What was alive at each device's peak also becomes a profile of stacks.
#include "base/text.h"
#include "read/pickles/common.h"
#include "read/stacks/common.h"

// A block that is in use at the end.
struct live_block {
    int64_t address, size_bytes;
    uint32_t stack;
};

struct snapshot_device {
    uint32_t name;
    int64_t allocated_bytes, reserved_bytes; // at the end
    VEC(struct live_block) blocks;
    uint32_t history; // a list
};

// clang-format off
#define SNAPSHOT_KEYS(X) \
    X(action) X(addr) X(address) X(blocks) X(device) X(device_free) X(frames) X(history) X(is_expandable) \
    X(requested_size) X(segment_pool_id) X(size) X(state) X(time_us) X(total_size)
// clang-format on

struct snapshot {
    struct pickled file;
    struct worker *worker;
    struct heap *heap;
    struct {
#define X(key) struct value_key key;
        SNAPSHOT_KEYS(X)
#undef X
    } keys;
    struct map places; // of devices, by number
    VEC(struct snapshot_device) devices;
    uint32_t track, earlier, frameless; // the last two are stacks
    int64_t malformed_count;
};

#define MEMBER(s, dict, key) value_member(&(s)->file.values, (dict), (s)->keys.key)
#define INTEGER(s, dict, key) value_integer(&(s)->file.values, MEMBER(s, dict, key))

// A file with "rank3" or "rank_3" in its name is that rank's.
static int64_t rank_in_name(struct bytes name)
{
    for (const char *at; (at = bytes_find(name, "rank"));) {
        name = bytes_after(name, (size_t)(at - name.data) + strlen("rank"));
        struct bytes digits = {name.data + (bytes_starts(name, "_") || bytes_starts(name, "-")), 0};
        while (digits.data + digits.size < name.data + name.size && is_digit(digits.data[digits.size]))
            digits.size++;
        int64_t rank;
        if (text_to_integer(digits, &rank))
            return rank;
    }
    return UNKNOWN;
}

// Any pickle that was asked for is taken, so that the user learns what is wrong with it.
static bool sniff(struct probe *probe)
{
    struct bytes head = probe->head;
    if (!pickle_starts(head) || !(probe->given || pickle_mentions(head, "device_traces") ||
                                  (pickle_mentions(head, "segments") && pickle_mentions(head, "total_size")) ||
                                  pickle_mentions(head, "segment_type") || strstr(probe->name, "snapshot")))
        return false;
    struct candidate *candidate = probe_add_candidate(probe);
    if (!candidate)
        return true;
    candidate->rank = candidate->input.position = rank_in_name(pickled_stem(probe));
    candidate->worker = candidate->rank == UNKNOWN ? heap_text(probe->heap, pickled_stem(probe))
                                                   : heap_format(probe->heap, "rank%lld", (long long)candidate->rank);
    return true;
}

// Null when the heap fails.
static struct snapshot_device *device_of(struct snapshot *s, int64_t number)
{
    struct snapshot_device *device = map_item(&s->places, (uint64_t)number, &s->devices, (struct snapshot_device){0});
    if (device && !device->name)
        device->name = worker_intern(s->worker, bytes_of(heap_format(s->heap, "cuda:%lld", (long long)number)));
    return device;
}

// ---- The state at the end

static void read_block(struct snapshot *s, uint32_t block, int64_t *address, struct snapshot_device *device,
                       struct memory_segment *segment, int64_t *largest_used_bytes)
{
    int64_t size_bytes = INTEGER(s, block, size), requested_bytes = INTEGER(s, block, requested_size);
    int64_t stated = INTEGER(s, block, address), start = stated == UNKNOWN ? *address : stated;
    if (size_bytes < 0) {
        s->malformed_count++;
        return;
    }
    *address = start == UNKNOWN ? UNKNOWN : add_saturating(start, size_bytes);
    if (bytes_is(value_text(&s->file.values, MEMBER(s, block, state)), "inactive")) {
        accumulate(&segment->free_bytes, size_bytes);
        segment->largest_free_bytes = max_i64(segment->largest_free_bytes, size_bytes);
        return;
    }
    // Before PyTorch 2.1, a block's frames are in its own history.
    uint32_t frames = MEMBER(s, block, frames), own = value_at(&s->file.values, MEMBER(s, block, history), 0);
    struct live_block live = {start, requested_bytes < 0 ? size_bytes : requested_bytes,
                              pickled_stack(&s->file, frames ? frames : MEMBER(s, own, frames))};
    vec_push(s->heap, &device->blocks, live);
    accumulate(&device->allocated_bytes, live.size_bytes);
    segment->used_count++;
    if (size_bytes > *largest_used_bytes) {
        *largest_used_bytes = size_bytes;
        segment->stack = live.stack;
    }
}

static void read_segment(struct snapshot *s, uint32_t value)
{
    struct values *values = &s->file.values;
    int64_t number = INTEGER(s, value, device), size_bytes = INTEGER(s, value, total_size);
    struct snapshot_device *device = size_bytes < 0 ? NULL : device_of(s, max_i64(number, 0));
    if (!device) {
        s->malformed_count++;
        return;
    }
    uint32_t pool = MEMBER(s, value, segment_pool_id);
    struct memory_segment segment = {
        .device = device->name,
        .size_bytes = size_bytes,
        .kind =
            value_integer(values, value_at(values, pool, 0)) > 0 || value_integer(values, value_at(values, pool, 1)) > 0
                ? SEGMENT_PRIVATE
            : INTEGER(s, value, is_expandable) > 0 ? SEGMENT_EXPANDABLE
                                                   : SEGMENT_FIXED,
    };
    accumulate(&device->reserved_bytes, size_bytes);
    int64_t address = INTEGER(s, value, address), largest_used_bytes = -1;
    struct value_items blocks = value_list(values, MEMBER(s, value, blocks));
    for (size_t i = 0; i < blocks.count; i++)
        read_block(s, blocks.ids[i], &address, device, &segment, &largest_used_bytes);
    s->worker->event_count += (int64_t)blocks.count;
    vec_push(&s->worker->heap, &s->worker->trace.segments, segment);
}

// ---- The history

typedef VEC(struct memory_event) event_list;

// Until levels are known, an event's `allocated_bytes` and `reserved_bytes` are by how much it changes them.
static void read_entry(struct snapshot *s, uint32_t entry, const struct snapshot_device *device, event_list *events)
{
    struct bytes action = value_text(&s->file.values, MEMBER(s, entry, action));
    bool allocates = bytes_is(action, "alloc"), releases = bytes_is(action, "free_completed");
    bool grows = bytes_is(action, "segment_alloc") || bytes_is(action, "segment_map");
    bool shrinks = bytes_is(action, "segment_free") || bytes_is(action, "segment_unmap");
    bool refused = bytes_is(action, "oom");
    if (action.size && !allocates && !releases && !grows && !shrinks && !refused)
        return;
    int64_t size_bytes = INTEGER(s, entry, size);
    if (!action.size || size_bytes < 0) {
        s->malformed_count++;
        return;
    }
    struct memory_event event = {
        .time_ns = time_of_us(INTEGER(s, entry, time_us)),
        .bytes = grows || shrinks ? UNKNOWN
                 : releases       ? -size_bytes
                                  : size_bytes,
        .address = allocates || releases ? INTEGER(s, entry, addr) : UNKNOWN,
        .allocated_bytes = (allocates - releases) * size_bytes,
        .reserved_bytes = (grows - shrinks) * size_bytes,
        .track = s->track,
        .device = device->name,
        .refused = refused,
    };
    if (allocates || refused)
        event.stack = pickled_stack(&s->file, MEMBER(s, entry, frames));
    if (allocates && !event.stack)
        event.stack = s->frameless;
    if (refused)
        vec_push(&s->worker->heap, &s->worker->trace.refusals,
                 (struct memory_refusal){.device = device->name, .free_bytes = INTEGER(s, entry, device_free)});
    vec_push(s->heap, events, event);
}

// Times never fall, so that sorting by them keeps the order. Gives the first, or UNKNOWN if there is none.
static int64_t settle_times(event_list *events)
{
    int64_t first_ns = UNKNOWN;
    VEC_EACH (event, events)
        first_ns = first_ns == UNKNOWN && event->time_ns > 0 ? event->time_ns : first_ns;
    int64_t time_ns = first_ns == UNKNOWN ? 0 : first_ns;
    VEC_EACH (event, events)
        event->time_ns = time_ns = first_ns == UNKNOWN ? time_ns + 1000 : max_i64(time_ns, event->time_ns);
    return first_ns;
}

// Replaces the changes with the levels after them, and gives the levels before the first.
static struct memory_event settle_levels(const struct snapshot_device *device, event_list *events)
{
    struct memory_event level = {.allocated_bytes = device->allocated_bytes, .reserved_bytes = device->reserved_bytes};
    for (size_t i = events->count; i-- > 0;) {
        struct memory_event *event = &events->items[i], change = *event;
        event->allocated_bytes = level.allocated_bytes;
        event->reserved_bytes = level.reserved_bytes;
        accumulate(&level.allocated_bytes, -change.allocated_bytes);
        accumulate(&level.reserved_bytes, -change.reserved_bytes);
    }
    return level;
}

// The blocks that are in use at the end, and that the history never mentions, were there from its start.
static void add_opening(struct snapshot *s, const struct snapshot_device *device, const event_list *events,
                        struct memory_event level, int64_t start_ns)
{
    struct worker *worker = s->worker;
    CLEANUP(map_deinit) struct map mentioned = {.heap = s->heap};
    VEC_EACH (event, events)
        *map_at(&mentioned, (uint64_t)event->address) = true;
    struct memory_event event = {.time_ns = start_ns,
                                 .reserved_bytes = level.reserved_bytes,
                                 .track = s->track,
                                 .device = device->name,
                                 .is_earlier = true};
    VEC_EACH (block, &device->blocks) {
        if (map_get(&mentioned, (uint64_t)block->address) ||
            add_saturating(event.allocated_bytes, block->size_bytes) > level.allocated_bytes)
            continue;
        event.bytes = block->size_bytes;
        event.address = block->address;
        event.stack = block->stack ? block->stack : s->earlier;
        accumulate(&event.allocated_bytes, block->size_bytes);
        vec_push(&worker->heap, &worker->trace.memory, event);
    }
    event.bytes = event.address = UNKNOWN;
    event.stack = 0;
    event.allocated_bytes = level.allocated_bytes;
    vec_push(&worker->heap, &worker->trace.memory, event);
}

// The events are those of one device.
static void add_peak_profile(struct snapshot *s, const struct memory_event *events, size_t count)
{
    size_t peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = !events[i].refused && events[i].allocated_bytes > events[peak].allocated_bytes ? i : peak;
    struct stack_sample sample = {
        .time_ns = UNKNOWN, .thread = samples_thread(s->worker, UNKNOWN, UNKNOWN, events->device), .cpu = -1};
    int64_t rest_bytes = events[peak].allocated_bytes;
    CLEANUP(map_deinit) struct map settled = {.heap = s->heap};
    for (size_t i = peak + 1; i-- > 0;) {
        const struct memory_event *event = &events[i];
        if (event->address == UNKNOWN || !event->bytes || (*map_at(&settled, (uint64_t)event->address))++ ||
            event->bytes < 0)
            continue;
        sample.stack = event->stack;
        sample.weight = event->bytes;
        samples_add(s->worker, sample);
        accumulate(&rest_bytes, -event->bytes);
    }
    sample.stack = s->earlier;
    sample.weight = max_i64(rest_bytes, 0);
    samples_add(s->worker, sample);
}

static void add_device(struct snapshot *s, const struct snapshot_device *device, int64_t default_start_ns)
{
    struct worker *worker = s->worker;
    struct value_items entries = value_list(&s->file.values, device->history);
    event_list events = {0};
    size_t refusal = worker->trace.refusals.count, first = worker->trace.memory.count;
    for (size_t i = 0; i < entries.count; i++)
        read_entry(s, entries.ids[i], device, &events);
    int64_t event_count = worker->event_count + (int64_t)entries.count, start_ns = settle_times(&events);
    if (start_ns == UNKNOWN && events.count)
        worker_notice(worker, NOTICE_times_missing, 1, UNKNOWN, NULL);
    start_ns = start_ns != UNKNOWN ? start_ns : events.count ? 0 : default_start_ns;
    struct memory_event level = settle_levels(device, &events);
    if (level.allocated_bytes < 0 || level.reserved_bytes < 0)
        worker_notice(worker, NOTICE_history_incomplete, 1, UNKNOWN, NULL);
    add_opening(s, device, &events, level, start_ns);
    VEC_EACH (event, &events) {
        if (event->refused && refusal < worker->trace.refusals.count)
            worker->trace.refusals.items[refusal++].time_ns = event->time_ns;
        vec_push(&worker->heap, &worker->trace.memory, *event);
    }
    if (events.count) {
        worker->extent.start_ns =
            worker->extent.start_ns == UNKNOWN ? start_ns : min_i64(worker->extent.start_ns, start_ns);
        worker->extent.end_ns = max_i64(worker->extent.end_ns, vec_last(&events)->time_ns);
    }
    vec_free(s->heap, &events);
    if (!heap_failed(&worker->heap))
        add_peak_profile(s, worker->trace.memory.items + first, worker->trace.memory.count - first);
    worker->event_count = event_count;
}

// Devices without a history come last, as they take their time from the others.
static void add_devices(struct snapshot *s, struct value_items histories)
{
    for (size_t i = 0; i < histories.count; i++) {
        struct snapshot_device *device =
            value_at(&s->file.values, histories.ids[i], 0) ? device_of(s, (int64_t)i) : NULL;
        if (device)
            device->history = histories.ids[i];
    }
    VEC_EACH (device, &s->devices)
        if (device->history)
            add_device(s, device, 0);
    VEC_EACH (device, &s->devices)
        if (!device->history)
            add_device(s, device, max_i64(s->worker->extent.start_ns, 0));
}

static struct error *read_values(struct snapshot *s)
{
    struct values *values = &s->file.values;
    struct worker *worker = s->worker;
    // torch.cuda.memory_snapshot() gives only the segments.
    uint32_t segments = value_named(values, values->root, "segments");
    if (value_named(values, value_at(values, values->root, 0), "total_size"))
        segments = values->root;
    if (value_type(values, segments) != VALUE_LIST)
        return values->fault.kind
                   ? values_fault_error(values)
                   : error_new("it is a pickle, but neither a memory snapshot nor a flight recorder dump");
#define X(key) s->keys.key = value_key(values, #key);
    SNAPSHOT_KEYS(X)
#undef X
    worker->samples.unit = WEIGHT_BYTES;
    worker->samples.origin.event = worker_intern(worker, BYTES(PEAK_MEMORY_EVENT));
    s->track = worker_track(worker, worker_intern(worker, BYTES("0")), worker_intern(worker, BYTES("0")));
    s->earlier = pickled_label(&s->file, 0, BYTES(ALLOCATED_EARLIER_NAME));
    s->frameless = pickled_label(&s->file, 0, BYTES("(no Python frames)"));
    struct value_items list = value_list(values, segments);
    for (size_t i = 0; i < list.count; i++)
        read_segment(s, list.ids[i]);
    uint32_t histories = value_named(values, values->root, "device_traces");
    add_devices(s, value_list(values, histories));
    worker->trace.mark_count = (int64_t)worker->trace.memory.count;
    worker_notice(worker, NOTICE_entry_malformed, s->malformed_count, UNKNOWN, NULL);
    if (values->fault.kind && !histories)
        values->fault.reason = heap_format(&worker->heap, "%s, so only the state at the end is known, not the history",
                                           values->fault.reason);
    worker_notice_fault(worker, values->fault, values->fault_offset);
    struct error *err = values_error(values);
    return err || s->devices.count ? err : error_new("it is a memory snapshot of a process that has allocated nothing");
}

static struct error *read_snapshot(const struct input_file *input, const struct read_options *options,
                                   struct worker *worker)
{
    struct snapshot s = {.worker = worker, .heap = &s.file.values.heap, .places.heap = &s.file.values.heap};
    pickled_init(&s.file, worker);
    worker->rank = input->position;
    struct error *err = pickled_load(&s.file, input, options, NULL);
    err = err ? err : read_values(&s);
    pickled_deinit(&s.file);
    return err;
}

const struct reader memory_snapshot_reader = {.format = "memory-snapshot", .sniff = sniff, .read = read_snapshot};
