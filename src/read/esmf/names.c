#include "read/esmf/names.h"

#include "base/text.h"
#include "read/esmf/esmf.h"

enum { METHODS = 3, TYPE_USER = 1 };

struct component {
    const char *name, *labels[METHODS]; // each reads "label=phase||label=phase"
};

static struct region *region_at(struct region_names *names, size_t index)
{
    return vec_extend(&names->worker->heap, &names->regions, index + 1) ? &names->regions.items[index] : NULL;
}

struct region *region_of_id(struct region_names *names, const char *id_field)
{
    size_t id = unsigned_at(id_field, 2);
    bool is_old = names->version == VERSION_0_4;
    struct region *region = id == ROOT_ID && !is_old ? NULL : region_at(names, 2 * id);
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
    struct region *region = id == ROOT_ID && !is_old ? NULL : region_at(names, 2 * id);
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
    struct component component = {.name = heap_text(heap, bytes_of(text))};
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

static uint32_t name_phase(struct worker *worker, const struct component *component, size_t method, int phase)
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

struct region *region_of_phase(struct region_names *names, const struct ctf_event *event)
{
    names->phase_numbers.heap = &names->worker->heap;
    uint64_t *number = map_at(&names->phase_numbers, unsigned_at(event->payload, 6));
    *number = *number ? *number : ++names->phase_count;
    struct region *region = region_at(names, 2 * *number - 1);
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
