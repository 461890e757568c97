// Names come from define events, or in version 0.4 from the labels of components. An exit event closes every region
// that is still open inside its own.
#include "read/esmf/regions.h"

#include "base/text.h"
#include "read/esmf/esmf.h"

// ---- Names

enum { METHODS = 3, TYPE_USER = 1 };

struct esmf_component {
    const char *name, *labels[METHODS]; // each reads "label=phase||label=phase"
};

static struct esmf_region *region_at(struct region_names *names, size_t index)
{
    return vec_extend(&names->worker->heap, &names->regions, index + 1) ? &names->regions.items[index] : NULL;
}

struct esmf_region *region_of_id(struct region_names *names, const char *id_field)
{
    size_t id = unsigned_at(id_field, 2);
    bool is_old = names->version == VERSION_0_4;
    struct esmf_region *region = id == ROOT_ID && !is_old ? NULL : region_at(names, 2 * id);
    if (region && !region->name) {
        region->name = worker_intern(names->worker, is_old ? UNKNOWN_REGION : UNKNOWN_PHASE);
        region->is_phase = !is_old;
    }
    return region;
}

void region_names_define(struct region_names *names, const struct ctf_event *event)
{
    size_t id = unsigned_at(event->payload, 2);
    bool is_old = names->version == VERSION_0_4;
    struct esmf_region *region = id == ROOT_ID && !is_old ? NULL : region_at(names, 2 * id);
    if (!region)
        return;
    region->is_defined = true;
    region->is_phase = !is_old && event->payload[2] != TYPE_USER;
    region->path = 0;
    struct bytes name = bytes_of(event->strings);
    region->name = worker_intern(names->worker, name.size ? name : region->is_phase ? UNKNOWN_PHASE : UNKNOWN_REGION);
}

void region_names_add_component(struct region_names *names, const struct ctf_event *event)
{
    struct heap *heap = names->component_numbers.heap = &names->worker->heap;
    if (names->version != VERSION_0_4)
        return;
    const char *text = event->strings;
    struct esmf_component component = {.name = heap_text(heap, bytes_of(text))};
    for (size_t method = 0; method < METHODS; method++) {
        text += strlen(text) + 1;
        component.labels[method] = heap_text(heap, bytes_of(text));
    }
    if (vec_push(heap, &names->components, component))
        *map_at(&names->component_numbers, unsigned_at(event->payload, 4)) = names->components.count;
}

// The last that has this number, or none.
static struct bytes label_of(const char *labels, int64_t phase)
{
    struct bytes label = BYTES("");
    for (struct bytes rest = bytes_of(labels); rest.size;) {
        const char *end = bytes_find(rest, "||");
        struct bytes entry = end ? bytes_between(rest.data, end) : rest;
        rest = bytes_after(rest, end ? entry.size + 2 : rest.size);
        const char *sign = memrchr(entry.data, '=', entry.size);
        int64_t number;
        if (sign && text_to_integer(bytes_trim(bytes_between(sign + 1, entry.data + entry.size)), &number) &&
            number == phase)
            label = bytes_between(entry.data, sign);
    }
    return label;
}

static uint32_t name_phase(struct worker *worker, const struct esmf_component *component, size_t method, int phase)
{
    static const char *const methods[METHODS] = {"Init", "Run", "Final"};
    if (!component || method >= METHODS)
        return worker_intern(worker, UNKNOWN_PHASE);
    CLEANUP(buffer_deinit) struct buffer name = {.heap = &worker->heap};
    struct bytes label = label_of(component->labels[method], phase);
    buffer_format(&name, "[%s] %.*s", component->name, BYTES_ARG(label));
    if (!label.size)
        buffer_format(&name, "%s %d", methods[method], phase);
    return worker_intern(worker, buffer_bytes(&name));
}

struct esmf_region *region_of_phase(struct region_names *names, const struct ctf_event *event)
{
    names->phase_numbers.heap = &names->worker->heap;
    uint64_t *number = map_at(&names->phase_numbers, unsigned_at(event->payload, 6));
    *number = *number ? *number : ++names->phase_count;
    struct esmf_region *region = region_at(names, 2 * *number - 1);
    uint32_t latest = (uint32_t)map_get(&names->component_numbers, unsigned_at(event->payload, 4));
    if (region && (!region->name || region->described_by != latest)) {
        region->name = name_phase(names->worker, latest ? &names->components.items[latest - 1] : NULL,
                                  unsigned_at(event->payload + 4, 1), (int)unsigned_at(event->payload + 5, 1));
        region->described_by = latest;
        region->is_phase = true;
        region->path = 0;
    }
    return region;
}

// ---- Replay

struct open_region {
    int64_t start_ns, children_ns;
    uint32_t region, path, span;
};

static uint32_t category_of(struct call_replay *replay, const struct esmf_region *region)
{
    uint32_t *category = &replay->categories[region->is_phase];
    if (!*category)
        *category = worker_category(replay->names->worker, region->is_phase ? BYTES("phase") : BYTES("region"));
    return *category;
}

void replay_enter(struct call_replay *replay, struct esmf_region *region, const struct ctf_event *event)
{
    struct worker *worker = replay->names->worker;
    struct track *track = &worker->trace.tracks.items[replay->track];
    if (!region)
        return;
    uint32_t parent = replay->stack.count ? vec_last(&replay->stack)->path : 0;
    if (replay->gives_totals && (!region->path || region->parent != parent)) {
        region->parent = parent;
        if (!(region->path = region_path(worker, parent, region->name)))
            return;
    }
    struct open_region call = {event->time_ns, 0, (uint32_t)(region - replay->names->regions.items), region->path,
                               (uint32_t)track->spans.count};
    if (replay->gives_spans) {
        struct span span = {event->time_ns, event->time_ns, region->name, .category = category_of(replay, region)};
        if (track->spans.count >= NO_SPAN)
            heap_fail(&worker->heap);
        if (heap_failed(&worker->heap) || !worker_add_span(worker, replay->track, span))
            return;
    }
    region->open_count += vec_push(&worker->heap, &replay->stack, call);
}

// Returns the region's index.
static uint32_t close_innermost(struct call_replay *replay, int64_t time_ns, int64_t offset)
{
    struct worker *worker = replay->names->worker;
    struct open_region call = replay->stack.items[--replay->stack.count];
    replay->names->regions.items[call.region].open_count--;
    int64_t length_ns = max_i64(time_ns - call.start_ns, 0);
    if (replay->gives_spans)
        worker->trace.tracks.items[replay->track].spans.items[call.span].end_ns = call.start_ns + length_ns;
    if (!replay->gives_totals)
        return call.region;
    if (UNLIKELY(time_ns < call.start_ns || length_ns < call.children_ns))
        notice_wrapped(worker, 1, offset);
    path_totals_add(&worker->totals.own.items[call.path],
                    (struct path_totals){1, length_ns, max_i64(length_ns - call.children_ns, 0), length_ns, length_ns});
    if (replay->stack.count)
        accumulate(&vec_last(&replay->stack)->children_ns, length_ns);
    return call.region;
}

void replay_exit(struct call_replay *replay, struct esmf_region *region, const struct ctf_event *event)
{
    struct worker *worker = replay->names->worker;
    if (!region)
        return;
    if (!region->open_count) {
        worker_notice(worker, NOTICE_end_without_begin, replay->gives_totals, event->offset, NULL);
        return;
    }
    while (close_innermost(replay, event->time_ns, event->offset) != (uint32_t)(region - replay->names->regions.items))
        worker_notice(worker, NOTICE_region_never_left, replay->gives_totals, event->offset, NULL);
}

uint32_t replay_finish(struct call_replay *replay, int64_t time_ns)
{
    uint32_t innermost = replay->stack.count ? vec_last(&replay->stack)->path : 0;
    while (replay->stack.count)
        close_innermost(replay, time_ns, UNKNOWN);
    return innermost;
}
