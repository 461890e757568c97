// The first pass over an XSpace. It goes through the file in order, by way of a small window.
#include "base/utf8.h"
#include "read/xla/plane.h"

#define WINDOW_BYTES (256 * KIB)
#define FIELD_LIMIT_BYTES (64 * MIB)
// The least size that the heap gives back to the system when it is freed.
#define SLAB_BYTES (4 * MIB)
#define NO_LIMIT ((uint64_t)INT64_MAX)
// About as much of the profiler's own warnings is shown.
#define WARNINGS_BYTES KIB

static uint64_t position(const struct scanner *s) { return s->window_offset + s->at; }

static bool fail(struct scanner *s, enum fault_kind kind, const char *reason)
{
    *s->fault = (struct xspace_fault){{kind, reason}, position(s)};
    return false;
}

static bool fail_at_end(struct scanner *s)
{
    s->at = s->window.count;
    struct fault below = s->source->fault;
    return below.kind ? fail(s, below.kind, below.reason) : fail(s, FAULT_CUT, "the file ends inside a plane");
}

// What the window has from here on: at least `wanted` bytes, unless the file ends first.
static struct bytes look(struct scanner *s, size_t wanted)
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

static bool skip(struct scanner *s, uint64_t size)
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

struct head {
    struct pb_field field;
    size_t size;        // of the tag and the number or length
    uint64_t full_size; // with the contents
};

// Reads the next field's head without moving. Its message ends at `limit`; false there, or at a fault.
static bool peek_head(struct scanner *s, uint64_t limit, struct head *head)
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
static bool peek_contents(struct scanner *s, struct head *head)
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

static void hold(struct plane *plane, struct piece *piece, const char *bytes, uint64_t plane_left)
{
    struct buffer *latest = plane->slabs.count ? &vec_last(&plane->slabs)->bytes : NULL;
    if (!latest || latest->capacity - latest->count < piece->size) {
        struct slab slab = {.bytes.heap = &plane->heap};
        size_t size = max_size(piece->size, plane_left < SLAB_BYTES ? (size_t)plane_left : SLAB_BYTES);
        if (!vec_reserve(&plane->heap, &slab.bytes, size) || !vec_push(&plane->heap, &plane->slabs, slab))
            return;
    }
    struct slab *slab = vec_last(&plane->slabs);
    piece->slab = plane->slabs.count - 1;
    piece->held = slab->bytes.items + slab->bytes.count;
    buffer_add(&slab->bytes, (struct bytes){bytes, piece->size});
    slab->pieces++;
}

struct line_scan {
    struct line line;
    int64_t display_id;
    const char *display_name;
};

static NEVER_INLINE void read_line_field(struct plane *plane, struct line_scan *scan, struct pb_field field)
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
static size_t measure_piece(struct plane *plane, struct line_scan *scan, struct bytes text, size_t piece_bytes)
{
    struct pb_reader reader = pb_reader_of(text);
    const char *enough = text.data + min_size(text.size, piece_bytes);
    for (struct pb_field field; reader.at < enough && pb_next(&reader, &field);)
        if (UNLIKELY(field.tag != XLINE_EVENT))
            read_line_field(plane, scan, field);
    return (size_t)(reader.at - text.data);
}

static bool scan_line(struct scanner *s, struct plane *plane, uint64_t limit, uint64_t plane_limit)
{
    struct line_scan scan = {0};
    for (struct head head; !heap_failed(&plane->heap) && peek_head(s, limit, &head) && peek_contents(s, &head);) {
        struct bytes text = look(s, 0);
        text.size = text.size < limit - position(s) ? text.size : (size_t)(limit - position(s));
        struct piece piece = {.offset = position(s),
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

static bool scan_plane_field(struct scanner *s, struct plane *plane, struct head *head, uint64_t limit)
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

static bool scan_plane(struct scanner *s, struct plane *plane, const struct head *outer)
{
    plane->heap.account = s->window.heap->account;
    plane->rest.heap = &plane->heap;
    plane->name = BYTES("");
    plane->offset = position(s);
    uint64_t limit = position(s) + outer->full_size;
    s->at += outer->size;
    for (struct head head; peek_head(s, limit, &head);)
        if (!scan_plane_field(s, plane, &head, limit) || heap_failed(&plane->heap))
            return false;
    return !s->fault->fault.kind;
}

static void add_warning(struct scanner *s, struct bytes text)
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

bool scan_next_plane(struct scanner *s, struct plane *plane)
{
    for (struct head head; peek_head(s, NO_LIMIT, &head);) {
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
