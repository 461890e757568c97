// From the bytes of events to times and shapes. This runs for every event, on every thread.
#include "read/xla/lane.h"

void lane_init(struct lane *lane, const struct plane *plane, unsigned needs, struct account *account)
{
    struct heap *heap = &lane->heap;
    *lane = (struct lane){.heap.account = account,
                          .plane = plane,
                          .needs = needs,
                          .shapes.heap = heap,
                          .input.heap = heap,
                          .key.heap = heap,
                          .text.heap = heap};
    args_store_draft_init(&lane->arguments, heap);
}

void lane_deinit(struct lane *lane)
{
    if (lane->plane)
        args_store_draft_deinit(&lane->arguments);
    heap_deinit(&lane->heap);
}

struct numbers {
    unsigned present;
    int64_t values[XLA_NUMBERS];
};

static int64_t number_or(const struct numbers *numbers, enum xla_number which, int64_t otherwise)
{
    return numbers->present >> which & 1 && numbers->values[which] != UNKNOWN ? numbers->values[which] : otherwise;
}

static ALWAYS_INLINE void take_number(const struct plane *plane, const struct xstat *stat, struct numbers *numbers)
{
    bool is_integer = stat->value.tag == STAT_SIGNED || stat->value.tag == STAT_UNSIGNED;
    numbers->values[stat->type->number] = LIKELY(is_integer) ? (int64_t)stat->value.value : stat_integer(plane, stat);
    numbers->present |= 1U << stat->type->number;
}

static NEVER_INLINE void take_type_numbers(const struct plane *plane, const struct event_type *type,
                                           struct numbers *numbers)
{
    unsigned own = numbers->present;
    struct pb_reader reader = pb_reader_of(type->message);
    for (struct xstat stat; stat_next(plane, &reader, TYPE_STAT, &stat);)
        if (stat.type->number && !(own >> stat.type->number & 1))
            take_number(plane, &stat, numbers);
}

struct event {
    uint64_t type_id;
    int64_t offset_ps, duration_ps;
    bool is_count; // of occurrences, with no time
};

// Leaves the stats that are facts in the lane's key.
static ALWAYS_INLINE enum pb_fault read_event(struct lane *lane, struct bytes message, struct event *event,
                                              struct numbers *numbers)
{
    struct pb_reader reader = pb_reader_of(message);
    struct pb_field field;
    for (const char *start = reader.at; pb_next(&reader, &field); start = reader.at) {
        if (field.tag == EVENT_STAT) {
            struct xstat stat;
            enum pb_fault fault = stat_read(lane->plane, field.bytes, &stat);
            if (UNLIKELY(fault))
                return fault;
            if (stat.type->number && stat.value.tag)
                take_number(lane->plane, &stat, numbers);
            else if (stat.type->fact != XLA_FACTS)
                buffer_add(&lane->key, bytes_between(start, reader.at));
        } else if (field.tag == EVENT_TYPE) {
            event->type_id = field.value;
        } else if (field.tag == EVENT_DURATION) {
            event->duration_ps = (int64_t)field.value;
        } else if (field.tag == EVENT_OFFSET || field.tag == EVENT_OCCURRENCES) {
            event->offset_ps = (int64_t)field.value;
            event->is_count = field.tag == EVENT_OCCURRENCES;
        }
    }
    return reader.fault;
}

static ALWAYS_INLINE uint32_t shape_of(struct lane *lane, uint32_t type, const struct numbers *numbers)
{
    struct shape_head head = {type, numbers->present >> NUMBER_CORRELATION & 1};
    if (lane->key.count == sizeof head && !head.has_correlation)
        return type;
    memcpy(lane->key.items, &head, sizeof head);
    uint32_t id = strpool_intern(&lane->shapes, buffer_bytes(&lane->key));
    return id ? (uint32_t)lane->plane->event_types.count + id - 1 : type;
}

static NEVER_INLINE bool to_time_slowly(int64_t timestamp_ns, __int128 offset_ps, int64_t *time_ns)
{
    offset_ps += 500;
    __int128 time = timestamp_ns + offset_ps / 1000 - (offset_ps % 1000 < 0);
    *time_ns = (int64_t)time;
    return time > -TIME_LIMIT_NS && time < TIME_LIMIT_NS;
}

// The duration is not negative. Fails for times beyond the model's range.
static ALWAYS_INLINE bool set_times(int64_t timestamp_ns, const struct event *event, struct lane_span *span)
{
    if (UNLIKELY((uint64_t)(timestamp_ns | event->offset_ps | event->duration_ps) >= TIME_LIMIT_NS / 2))
        return to_time_slowly(timestamp_ns, event->offset_ps, &span->start_ns) &&
               to_time_slowly(timestamp_ns, (__int128)event->offset_ps + event->duration_ps, &span->end_ns);
    span->start_ns = timestamp_ns + (int64_t)((uint64_t)(event->offset_ps + 500) / 1000);
    span->end_ns = timestamp_ns + (int64_t)((uint64_t)(event->offset_ps + event->duration_ps + 500) / 1000);
    return true;
}

static void add_memory_event(struct lane *lane, const struct lane_span *span, enum event_use use,
                             const struct numbers *numbers)
{
    int64_t bytes = number_or(numbers, NUMBER_ALLOCATION, -1);
    struct memory_event event = {
        .time_ns = span->start_ns,
        .bytes = bytes < 0            ? UNKNOWN
                 : use == USE_RELEASE ? -bytes
                                      : bytes,
        .address = number_or(numbers, NUMBER_ADDRESS, UNKNOWN),
        .allocated_bytes = number_or(numbers, NUMBER_ALLOCATED, UNKNOWN),
        .reserved_bytes = UNKNOWN,
        .peak_bytes = number_or(numbers, NUMBER_PEAK, 0),
        .device = span->shape,
    };
    if (event.bytes != UNKNOWN || event.allocated_bytes != UNKNOWN || event.peak_bytes)
        vec_push(&lane->heap, &lane->memory, event);
}

static void add_arrow(struct lane *lane, int64_t time_ns, const struct numbers *numbers, enum mark_kind kind)
{
    bool produces = kind == MARK_FLOW_START;
    int64_t id = number_or(numbers, produces ? NUMBER_PRODUCER : NUMBER_CONSUMER, UNKNOWN);
    uint32_t type = (uint32_t)number_or(numbers, produces ? NUMBER_PRODUCER_TYPE : NUMBER_CONSUMER_TYPE, 0);
    if (id != UNKNOWN)
        vec_push(&lane->heap, &lane->arrows,
                 (struct mark){.time_ns = time_ns, .id = id & INT64_MAX, .name = type, .kind = kind});
}

static void tally(struct lane_tally *tally, uint64_t offset)
{
    if (!tally->count++)
        tally->first_offset = (int64_t)offset;
}

static ALWAYS_INLINE enum pb_fault add_event(struct lane *lane, const struct line *line, struct bytes message,
                                             uint64_t offset)
{
    const struct plane *plane = lane->plane;
    struct event event = {0};
    struct numbers numbers;
    struct lane_span span;
    numbers.present = 0;
    lane->key.count = sizeof(struct shape_head);
    enum pb_fault fault = read_event(lane, message, &event, &numbers);
    if (UNLIKELY(fault || event.is_count))
        return fault;
    if (UNLIKELY(event.duration_ps < 0 || !set_times(line->timestamp_ns, &event, &span))) {
        tally(event.duration_ps < 0 ? &lane->negative : &lane->malformed, offset);
        return PB_OK;
    }
    uint32_t index = id_index_get(&plane->event_ids, event.type_id);
    const struct event_type *type = &plane->event_types.items[index];
    if (UNLIKELY(type->has_numbers))
        take_type_numbers(plane, type, &numbers);
    span.shape = shape_of(lane, index, &numbers);
    if (UNLIKELY(type->use != USE_SPAN)) {
        if (type->use != USE_NONE)
            add_memory_event(lane, &span, type->use, &numbers);
        return PB_OK;
    }
    span.correlation = number_or(&numbers, NUMBER_CORRELATION, 0);
    span.arguments = lane->needs & NEED_ARGS ? lane_add_arguments(lane, type, message) : 0;
    vec_push(&lane->heap, &lane->spans, span);
    if (lane->needs & NEED_TIMELINE && line->kind != LINE_ASYNC) {
        add_arrow(lane, span.start_ns, &numbers, MARK_FLOW_START);
        add_arrow(lane, span.start_ns, &numbers, MARK_FLOW_FINISH);
    }
    return PB_OK;
}

static struct bytes load(struct lane *lane, const struct source *source, const struct piece *piece)
{
    if (piece->held)
        return (struct bytes){piece->held, piece->size};
    if (!vec_reserve(&lane->heap, &lane->input, piece->size))
        return BYTES("");
    struct fault fault = {FAULT_CUT, "the file shrank while it was read"};
    size_t size = source_read_at(source, piece->offset, lane->input.items, piece->size, &fault);
    if (size < piece->size)
        lane->fault = (struct xspace_fault){fault, piece->offset + size};
    return (struct bytes){lane->input.items, size < piece->size ? 0 : size};
}

void lane_decode(struct lane *lane, const struct source *source, const struct piece *piece)
{
    lane->piece = piece;
    lane->spans.count = lane->memory.count = lane->arrows.count = lane->key.count = 0;
    lane->negative = lane->malformed = (struct lane_tally){0};
    args_store_draft_clear(&lane->arguments);
    if (!vec_reserve(&lane->heap, &lane->key, sizeof(struct shape_head)))
        return;
    const struct line line = lane->plane->lines.items[piece->line];
    struct bytes text = load(lane, source, piece);
    struct pb_reader reader = pb_reader_of(text);
    enum pb_fault fault = PB_OK;
    uint64_t offset = piece->offset;
    int64_t count = 0;
    for (struct pb_field field; pb_next(&reader, &field); offset = piece->offset + (size_t)(reader.at - text.data)) {
        if (UNLIKELY(field.tag != XLINE_EVENT))
            continue;
        count++;
        if (UNLIKELY(fault = add_event(lane, &line, field.bytes, offset)))
            break;
    }
    lane->event_count = count;
    if (fault || reader.fault)
        lane->fault = (struct xspace_fault){{FAULT_DAMAGED, pb_fault_text(fault ? fault : reader.fault)}, offset};
    args_store_draft_pack(&lane->arguments);
}
