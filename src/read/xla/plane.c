// The first pass over an XSpace, which goes through the file in order by way of a small window; and a plane's two maps,
// which give events and stats their names.
#include "read/xla/plane.h"

#include "base/text.h"
#include "base/utf8.h"

// ---- The window

#define WINDOW_BYTES (256 * KIB)
#define FIELD_LIMIT_BYTES (64 * MIB)
// The least size that the heap gives back to the system when it is freed.
#define SLAB_BYTES (4 * MIB)
#define NO_LIMIT ((uint64_t)INT64_MAX)
// About as much of the profiler's own warnings is shown.
#define WARNINGS_BYTES KIB

static uint64_t position(const struct xspace_scanner *s) { return s->window_offset + s->at; }

static bool fail(struct xspace_scanner *s, enum fault_kind kind, const char *reason)
{
    *s->fault = (struct xspace_fault){{kind, reason}, position(s)};
    return false;
}

static bool fail_at_end(struct xspace_scanner *s)
{
    s->at = s->window.count;
    struct fault below = s->source->fault;
    return below.kind ? fail(s, below.kind, below.reason) : fail(s, FAULT_CUT, "the file ends inside a plane");
}

// What the window has from here on: at least `wanted` bytes, unless the file ends first.
static struct bytes look(struct xspace_scanner *s, size_t wanted)
{
    struct buffer *window = &s->window;
    if (window->count - s->at < wanted && !s->source->fault.kind) {
        if (s->at)
            memmove(window->items, window->items + s->at, window->count -= s->at);
        s->window_offset += s->at;
        s->at = 0;
        size_t room = max_size(wanted, WINDOW_BYTES) - window->count;
        if (vec_reserve(window->heap, window, room)) {
            char *out = window->items + window->count;
            window->count += s->source->seekable ? source_read_at(s->source, s->window_offset + window->count, out,
                                                                  room, &s->source->fault)
                                                 : source_read(s->source, out, room);
        }
    }
    return bytes_after(buffer_bytes(window), s->at);
}

static bool skip(struct xspace_scanner *s, uint64_t size)
{
    if (s->source->seekable && size > s->window.count - s->at) {
        uint64_t target = position(s) + size;
        s->window_offset = target < s->source->file_bytes ? target : s->source->file_bytes;
        s->at = s->window.count = 0;
        return s->window_offset == target || fail_at_end(s);
    }
    for (size_t step; size; size -= step) {
        if (!(step = look(s, 1).size))
            return fail_at_end(s);
        s->at += step = step < size ? step : (size_t)size;
    }
    return true;
}

struct field_head {
    struct pb_field field;
    size_t size;        // of the tag and the number or length
    uint64_t full_size; // with the contents
};

// Reads the next field's head without moving. Its message ends at `limit`; false there, or at a fault.
static bool peek_head(struct xspace_scanner *s, uint64_t limit, struct field_head *head)
{
    uint64_t left = limit - position(s);
    if (!left)
        return false;
    struct bytes text = look(s, PB_HEAD_MAX);
    if (!text.size && limit == NO_LIMIT && !s->source->fault.kind)
        return false;
    struct pb_reader reader = pb_reader_of((struct bytes){text.data, text.size < left ? text.size : (size_t)left});
    if (!pb_next_head(&reader, &head->field))
        return reader.fault <= PB_CUT && text.size < left ? fail_at_end(s)
                                                          : fail(s, FAULT_DAMAGED, pb_fault_text(reader.fault));
    head->size = (size_t)(reader.at - text.data);
    uint64_t contents = pb_type(&head->field) == PB_BYTES ? head->field.value : 0;
    head->full_size = head->size + contents;
    return contents <= left - head->size || fail(s, FAULT_DAMAGED, pb_fault_text(PB_CUT));
}

// Brings all of the field into the window, and sets its `bytes`.
static bool peek_contents(struct xspace_scanner *s, struct field_head *head)
{
    if (head->full_size > FIELD_LIMIT_BYTES)
        return fail(s, FAULT_DAMAGED, "an event or a name is larger than the limit of 64 MiB");
    struct bytes text = look(s, (size_t)head->full_size);
    if (text.size < head->full_size)
        return fail_at_end(s);
    head->field.bytes = (struct bytes){text.data + head->size, (size_t)head->full_size - head->size};
    return true;
}

// ---- Lines

static void hold(struct xplane *plane, struct xline_piece *piece, const char *bytes, uint64_t plane_left)
{
    struct buffer *latest = plane->slabs.count ? &vec_last(&plane->slabs)->bytes : NULL;
    if (!latest || latest->capacity - latest->count < piece->size) {
        struct piece_slab slab = {.bytes.heap = &plane->heap};
        size_t size = max_size(piece->size, plane_left < SLAB_BYTES ? (size_t)plane_left : SLAB_BYTES);
        if (!vec_reserve(&plane->heap, &slab.bytes, size) || !vec_push(&plane->heap, &plane->slabs, slab))
            return;
    }
    struct piece_slab *slab = vec_last(&plane->slabs);
    piece->slab = plane->slabs.count - 1;
    piece->held = slab->bytes.items + slab->bytes.count;
    buffer_add(&slab->bytes, (struct bytes){bytes, piece->size});
    slab->pieces++;
}

struct line_scan {
    struct xline line;
    int64_t display_id;
    const char *display_name;
};

static NEVER_INLINE void read_line_field(struct xplane *plane, struct line_scan *scan, struct pb_field field)
{
    if (field.tag == XLINE_ID)
        scan->line.id = (int64_t)field.value;
    else if (field.tag == XLINE_DISPLAY_ID)
        scan->display_id = (int64_t)field.value;
    else if (field.tag == XLINE_TIMESTAMP)
        scan->line.timestamp_ns = (int64_t)field.value;
    else if (field.tag == XLINE_NAME && field.bytes.size)
        scan->line.name = heap_text(&plane->heap, field.bytes);
    else if (field.tag == XLINE_DISPLAY_NAME && field.bytes.size)
        scan->display_name = heap_text(&plane->heap, field.bytes);
}

// Passes over whole fields until they make a piece, and returns their size. What stops it early is judged later.
static size_t measure_piece(struct xplane *plane, struct line_scan *scan, struct bytes text, size_t piece_bytes)
{
    struct pb_reader reader = pb_reader_of(text);
    const char *enough = text.data + min_size(text.size, piece_bytes);
    for (struct pb_field field; reader.at < enough && pb_next(&reader, &field);)
        if (UNLIKELY(field.tag != XLINE_EVENT))
            read_line_field(plane, scan, field);
    return (size_t)(reader.at - text.data);
}

static bool scan_line(struct xspace_scanner *s, struct xplane *plane, uint64_t limit, uint64_t plane_limit)
{
    struct line_scan scan = {0};
    for (struct field_head head; !heap_failed(&plane->heap) && peek_head(s, limit, &head) && peek_contents(s, &head);) {
        struct bytes text = look(s, 0);
        text.size = text.size < limit - position(s) ? text.size : (size_t)(limit - position(s));
        struct xline_piece piece = {.offset = position(s),
                                    .size = (uint32_t)measure_piece(plane, &scan, text, s->piece_bytes),
                                    .line = (uint32_t)plane->lines.count};
        if (!s->source->seekable)
            hold(plane, &piece, text.data, plane_limit - position(s));
        vec_push(&plane->heap, &plane->pieces, piece);
        s->at += piece.size;
    }
    scan.line.id = scan.display_id ? scan.display_id : scan.line.id;
    scan.line.name = scan.display_name ? scan.display_name : scan.line.name;
    return vec_push(&plane->heap, &plane->lines, scan.line) && position(s) == limit && !s->fault->fault.kind;
}

// ---- Planes

static bool scan_plane_field(struct xspace_scanner *s, struct xplane *plane, struct field_head *head, uint64_t limit)
{
    uint32_t tag = head->field.tag;
    if (tag == PLANE_LINE) {
        s->at += head->size;
        return scan_line(s, plane, position(s) + head->field.value, limit);
    }
    // That plane has no events, and its event types hold whole compiled programs.
    bool keeps = tag == PLANE_STAT_TYPE || tag == PLANE_STAT ||
                 (tag == PLANE_EVENT_TYPE && (plane->lines.count || !bytes_is(plane->name, "/host:metadata")));
    if ((keeps || tag == PLANE_NAME) && !peek_contents(s, head))
        return false;
    if (keeps)
        buffer_add(&plane->rest, (struct bytes){look(s, 0).data, (size_t)head->full_size});
    else if (tag == PLANE_NAME)
        plane->name = bytes_of(heap_text(&plane->heap, head->field.bytes));
    else if (tag == PLANE_ID)
        plane->id = (int64_t)head->field.value;
    return skip(s, head->full_size);
}

static bool scan_plane(struct xspace_scanner *s, struct xplane *plane, const struct field_head *outer)
{
    plane->heap.account = s->window.heap->account;
    plane->rest.heap = &plane->heap;
    plane->name = BYTES("");
    plane->offset = position(s);
    uint64_t limit = position(s) + outer->full_size;
    s->at += outer->size;
    for (struct field_head head; peek_head(s, limit, &head);)
        if (!scan_plane_field(s, plane, &head, limit) || heap_failed(&plane->heap))
            return false;
    return !s->fault->fault.kind;
}

static void add_warning(struct xspace_scanner *s, struct bytes text)
{
    text = bytes_trim(text);
    bytes_drop_suffix(&text, ".");
    if (!s->warning_count++)
        s->first_warning_offset = position(s);
    if (s->warnings.count >= WARNINGS_BYTES)
        return;
    buffer_repeat(&s->warnings, "; ", s->warnings.count > 0);
    utf8_add_valid(&s->warnings, (struct bytes){text.data, min_size(text.size, WARNINGS_BYTES)});
}

bool scan_next_plane(struct xspace_scanner *s, struct xplane *plane)
{
    for (struct field_head head; peek_head(s, NO_LIMIT, &head);) {
        if (head.field.tag == SPACE_PLANE)
            return scan_plane(s, plane, &head);
        if (head.field.tag == SPACE_ERROR || head.field.tag == SPACE_WARNING) {
            if (!peek_contents(s, &head))
                return false;
            add_warning(s, head.field.bytes);
        }
        if (!skip(s, head.full_size))
            return false;
    }
    return false;
}

// ---- The types of events and stats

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

static void id_index_set(struct xplane *plane, struct id_index *index, uint64_t id, size_t value)
{
    // An array that is no larger than the text of the maps.
    if (id <= plane->rest.count / sizeof(uint32_t) && vec_extend(&plane->heap, &index->small, (size_t)id + 1))
        index->small.items[id] = (uint32_t)value;
    else
        *map_at(&index->large, id) = value;
}

struct type_entry {
    uint64_t id;
    struct bytes message, name, display_name;
};

static enum pb_fault read_entry(struct bytes message, struct type_entry *entry)
{
    *entry = (struct type_entry){0, BYTES(""), BYTES(""), BYTES("")};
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

static enum pb_fault add_stat_type(struct xplane *plane, struct bytes message)
{
    struct type_entry entry;
    enum pb_fault fault = read_entry(message, &entry);
    struct xstat_type type = {.name = entry.name, .number = XLA_NUMBERS - 1};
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

static enum pb_fault add_event_type(struct xplane *plane, struct bytes message)
{
    struct type_entry entry;
    enum pb_fault fault = read_entry(message, &entry);
    struct xevent_type type = {entry.message, entry.name, entry.display_name, use_of(entry.name), false};
    struct pb_reader reader = pb_reader_of(entry.message);
    struct xstat stat;
    for (struct pb_field field; !fault && pb_next(&reader, &field);)
        if (field.tag == TYPE_STAT && !(fault = stat_read(plane, field.bytes, &stat)))
            type.has_numbers |= stat.type->number != NUMBER_NONE;
    if (vec_push(&plane->heap, &plane->event_types, type))
        id_index_set(plane, &plane->event_ids, entry.id, plane->event_types.count - 1);
    return fault;
}

enum pb_fault plane_read_types(struct xplane *plane)
{
    struct heap *heap = plane->stat_ids.large.heap = plane->event_ids.large.heap = &plane->heap;
    if (!vec_push(heap, &plane->stat_types, (struct xstat_type){BYTES(""), XLA_FACTS, NUMBER_NONE}) ||
        !vec_push(heap, &plane->event_types, (struct xevent_type){BYTES(""), BYTES(""), BYTES(""), USE_SPAN, false}))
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

bool stat_next(const struct xplane *plane, struct pb_reader *reader, uint32_t tag, struct xstat *stat)
{
    for (struct pb_field field; pb_next(reader, &field);)
        if (field.tag == tag && !stat_read(plane, field.bytes, stat) && stat->value.tag)
            return true;
    return false;
}

bool stat_text(const struct xplane *plane, const struct xstat *stat, struct bytes *text)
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

void stat_write(const struct xplane *plane, const struct xstat *stat, struct buffer *out)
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

int64_t stat_integer(const struct xplane *plane, const struct xstat *stat)
{
    struct bytes text;
    int64_t integer;
    if (stat_text(plane, stat, &text))
        return text_to_integer(text, &integer) ? integer : UNKNOWN;
    return stat->value.tag == STAT_REAL ? UNKNOWN : (int64_t)stat->value.value;
}

double stat_real(const struct xplane *plane, const struct xstat *stat)
{
    if (stat->value.tag == STAT_REAL)
        return pb_double(&stat->value);
    return stat_integer(plane, stat) == UNKNOWN ? 0 : (double)stat_integer(plane, stat);
}
