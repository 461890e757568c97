// A plane's two maps, which give events and stats their names, and the values of stats.
#include "base/text.h"
#include "read/xla/plane.h"

static const char *const number_names[XLA_NUMBERS] = {
    [NUMBER_CORRELATION] = "correlation_id",
    [NUMBER_ALLOCATION] = "allocation_bytes",
    [NUMBER_ALLOCATED] = "bytes_allocated",
    [NUMBER_PEAK] = "peak_bytes_in_use",
    [NUMBER_ADDRESS] = "addr",
    [NUMBER_PRODUCER_TYPE] = "_pt",
    [NUMBER_PRODUCER] = "_p",
    [NUMBER_CONSUMER_TYPE] = "_ct",
    [NUMBER_CONSUMER] = "_c",
};

static void id_index_set(struct plane *plane, struct id_index *index, uint64_t id, size_t value)
{
    // An array that is no larger than the text of the maps.
    if (id <= plane->rest.count / sizeof(uint32_t) && vec_extend(&plane->heap, &index->small, (size_t)id + 1))
        index->small.items[id] = (uint32_t)value;
    else
        *map_at(&index->large, id) = value;
}

struct entry {
    uint64_t id;
    struct bytes message, name, display_name;
};

static enum pb_fault read_entry(struct bytes message, struct entry *entry)
{
    *entry = (struct entry){0, BYTES(""), BYTES(""), BYTES("")};
    struct pb_reader outer = pb_reader_of(message);
    struct pb_field field;
    while (pb_next(&outer, &field)) {
        if (field.tag == ENTRY_KEY)
            entry->id = field.value;
        else if (field.tag == ENTRY_VALUE)
            entry->message = field.bytes;
    }
    struct pb_reader inner = pb_reader_of(entry->message);
    while (pb_next(&inner, &field)) {
        if (field.tag == TYPE_NAME)
            entry->name = field.bytes;
        else if (field.tag == TYPE_DISPLAY_NAME)
            entry->display_name = field.bytes;
    }
    return outer.fault ? outer.fault : inner.fault;
}

static enum pb_fault add_stat_type(struct plane *plane, struct bytes message)
{
    struct entry entry;
    enum pb_fault fault = read_entry(message, &entry);
    struct stat_type type = {.name = entry.name, .number = XLA_NUMBERS - 1};
    while (type.fact < XLA_FACTS && !bytes_is(type.name, xla_fact_names[type.fact]))
        type.fact++;
    while (type.number && !bytes_is(type.name, number_names[type.number]))
        type.number--;
    if (vec_push(&plane->heap, &plane->stat_types, type))
        id_index_set(plane, &plane->stat_ids, entry.id, plane->stat_types.count - 1);
    return fault;
}

// Some events are only bookkeeping, of allocators and of tf.data's queues.
static enum event_use use_of(struct bytes name)
{
    static const char *const queues[] = {"Prefetch", "ParallelInterleave", "ParallelMap", "MapAndBatch",
                                         "ParseExample"};
    if (bytes_is(name, "MemoryAllocation"))
        return USE_ALLOCATION;
    if (bytes_is(name, "MemoryDeallocation"))
        return USE_RELEASE;
    if (bytes_is(name, "ParallelInterleaveInitializeInput"))
        return USE_NONE;
    if (bytes_drop_suffix(&name, "Produce") || bytes_drop_suffix(&name, "Consume"))
        for (size_t i = 0; i < COUNT_OF(queues); i++)
            if (bytes_is(name, queues[i]))
                return USE_NONE;
    return USE_SPAN;
}

static enum pb_fault add_event_type(struct plane *plane, struct bytes message)
{
    struct entry entry;
    enum pb_fault fault = read_entry(message, &entry);
    struct event_type type = {entry.message, entry.name, entry.display_name, use_of(entry.name), false};
    struct pb_reader reader = pb_reader_of(entry.message);
    struct xstat stat;
    for (struct pb_field field; !fault && pb_next(&reader, &field);)
        if (field.tag == TYPE_STAT && !(fault = stat_read(plane, field.bytes, &stat)))
            type.has_numbers |= stat.type->number != NUMBER_NONE;
    if (vec_push(&plane->heap, &plane->event_types, type))
        id_index_set(plane, &plane->event_ids, entry.id, plane->event_types.count - 1);
    return fault;
}

enum pb_fault plane_read_types(struct plane *plane)
{
    struct heap *heap = plane->stat_ids.large.heap = plane->event_ids.large.heap = &plane->heap;
    if (!vec_push(heap, &plane->stat_types, (struct stat_type){BYTES(""), XLA_FACTS, NUMBER_NONE}) ||
        !vec_push(heap, &plane->event_types, (struct event_type){BYTES(""), BYTES(""), BYTES(""), USE_SPAN, false}))
        return PB_OK;
    enum pb_fault fault = PB_OK;
    struct pb_field field;
    struct xstat stat;
    for (struct pb_reader reader = pb_reader_of(buffer_bytes(&plane->rest)); !fault && pb_next(&reader, &field);)
        if (field.tag == PLANE_STAT_TYPE)
            fault = add_stat_type(plane, field.bytes);
    for (struct pb_reader reader = pb_reader_of(buffer_bytes(&plane->rest)); !fault && pb_next(&reader, &field);) {
        if (field.tag == PLANE_EVENT_TYPE)
            fault = add_event_type(plane, field.bytes);
        else if (field.tag == PLANE_STAT)
            fault = stat_read(plane, field.bytes, &stat);
    }
    return fault;
}

// ---- Values

bool stat_next(const struct plane *plane, struct pb_reader *reader, uint32_t tag, struct xstat *stat)
{
    for (struct pb_field field; pb_next(reader, &field);)
        if (field.tag == tag && !stat_read(plane, field.bytes, stat) && stat->value.tag)
            return true;
    return false;
}

bool stat_text(const struct plane *plane, const struct xstat *stat, struct bytes *text)
{
    switch (stat->value.tag) {
    case STAT_REAL:
    case STAT_UNSIGNED:
    case STAT_SIGNED:
        return false;
    case STAT_REFERENCE:
        *text = plane->stat_types.items[id_index_get(&plane->stat_ids, stat->value.value)].name;
        return true;
    default:
        *text = stat->value.tag == STAT_TEXT ? stat->value.bytes : BYTES("<opaque bytes>");
        return true;
    }
}

void stat_write(const struct plane *plane, const struct xstat *stat, struct buffer *out)
{
    struct bytes text;
    if (stat_text(plane, stat, &text))
        buffer_add(out, text);
    else if (stat->value.tag == STAT_REAL)
        buffer_format(out, "%.15g", pb_double(&stat->value));
    else if (stat->value.tag == STAT_UNSIGNED && stat->value.value > INT64_MAX)
        buffer_format(out, "%llu", (unsigned long long)stat->value.value);
    else
        buffer_add_integer(out, (int64_t)stat->value.value);
}

int64_t stat_integer(const struct plane *plane, const struct xstat *stat)
{
    struct bytes text;
    int64_t integer;
    if (stat_text(plane, stat, &text))
        return text_to_integer(text, &integer) ? integer : UNKNOWN;
    return stat->value.tag == STAT_REAL ? UNKNOWN : (int64_t)stat->value.value;
}

double stat_real(const struct plane *plane, const struct xstat *stat)
{
    if (stat->value.tag == STAT_REAL)
        return pb_double(&stat->value);
    return stat_integer(plane, stat) == UNKNOWN ? 0 : (double)stat_integer(plane, stat);
}
