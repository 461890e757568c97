// From the bytes of events to times and shapes. This runs for every event, on every thread.
#include "read/xla/decode.h"

#include "io/json/quote.h"

#include <math.h>

// ---- An event's stats as a JSON object, for the commands that show arguments

// Keeps a piece's draft within what a block of the args_store can hold, whatever its events repeat from their types.
#define DRAFT_LIMIT_BYTES GIB

// A later stat replaces an earlier one of its type.
static void gather_stats(struct piece_decoder *decoder, struct bytes message, uint32_t tag)
{
    const struct xplane *plane = decoder->plane;
    struct pb_reader reader = pb_reader_of(message);
    for (struct xstat stat; stat_next(plane, &reader, tag, &stat);) {
        uint32_t *place = &decoder->stat_places.items[stat.type - plane->stat_types.items];
        if (*place < decoder->stats.count && decoder->stats.items[*place].type == stat.type)
            decoder->stats.items[*place] = stat;
        else if (stat.type->name.size && vec_push(&decoder->heap, &decoder->stats, stat))
            *place = (uint32_t)decoder->stats.count - 1;
    }
}

static void add_key(struct buffer *out, struct bytes name)
{
    buffer_add_char(out, out->count ? ',' : '{');
    add_json_string(out, name);
    buffer_add_char(out, ':');
}

static void add_value(const struct xplane *plane, const struct xstat *stat, struct buffer *out)
{
    struct bytes text;
    if (stat_text(plane, stat, &text))
        add_json_string(out, text);
    else if (stat->value.tag == STAT_REAL && !isfinite(pb_double(&stat->value)))
        buffer_add_text(out, "null");
    else
        stat_write(plane, stat, out);
}

// Adds all the stats of a valid event and of its type to the draft, as JSON. Returns the place plus 1, or 0.
static NEVER_INLINE uint32_t add_arguments(struct piece_decoder *decoder, const struct xevent_type *type,
                                           struct bytes event)
{
    struct buffer *out = &decoder->text;
    out->count = decoder->stats.count = 0;
    if (decoder->arguments.text.count > DRAFT_LIMIT_BYTES ||
        !vec_extend(&decoder->heap, &decoder->stat_places, decoder->plane->stat_types.count))
        return 0;
    gather_stats(decoder, type->message, TYPE_STAT);
    gather_stats(decoder, event, EVENT_STAT);
    bool wants_long_name = type->display_name.size && type->name.size;
    VEC_EACH (stat, &decoder->stats) {
        wants_long_name &= stat->type->fact != FACT_LONG_NAME;
        add_key(out, stat->type->name);
        add_value(decoder->plane, stat, out);
    }
    if (wants_long_name) {
        add_key(out, BYTES("long_name"));
        add_json_string(out, type->name);
    }
    if (!out->count)
        return 0;
    buffer_add_char(out, '}');
    return (uint32_t)args_store_draft_add(&decoder->arguments, buffer_bytes(out)) + 1;
}

// ---- Events

void piece_decoder_init(struct piece_decoder *decoder, const struct xplane *plane, unsigned needs,
                        struct account *account)
{
    struct heap *heap = &decoder->heap;
    *decoder = (struct piece_decoder){.heap.account = account,
                                      .plane = plane,
                                      .needs = needs,
                                      .shapes.heap = heap,
                                      .input.heap = heap,
                                      .key.heap = heap,
                                      .text.heap = heap};
    args_store_draft_init(&decoder->arguments, heap);
}

void piece_decoder_deinit(struct piece_decoder *decoder)
{
    if (decoder->plane)
        args_store_draft_deinit(&decoder->arguments);
    heap_deinit(&decoder->heap);
}

struct stat_numbers {
    unsigned present;
    int64_t values[XLA_NUMBERS];
};

static int64_t number_or(const struct stat_numbers *numbers, enum xla_number which, int64_t otherwise)
{
    return numbers->present >> which & 1 && numbers->values[which] != UNKNOWN ? numbers->values[which] : otherwise;
}

static ALWAYS_INLINE void take_number(const struct xplane *plane, const struct xstat *stat,
                                      struct stat_numbers *numbers)
{
    bool is_integer = stat->value.tag == STAT_SIGNED || stat->value.tag == STAT_UNSIGNED;
    numbers->values[stat->type->number] = LIKELY(is_integer) ? (int64_t)stat->value.value : stat_integer(plane, stat);
    numbers->present |= 1U << stat->type->number;
}

static NEVER_INLINE void take_type_numbers(const struct xplane *plane, const struct xevent_type *type,
                                           struct stat_numbers *numbers)
{
    unsigned own = numbers->present;
    struct pb_reader reader = pb_reader_of(type->message);
    for (struct xstat stat; stat_next(plane, &reader, TYPE_STAT, &stat);)
        if (stat.type->number && !(own >> stat.type->number & 1))
            take_number(plane, &stat, numbers);
}

struct xevent {
    uint64_t type_id;
    int64_t offset_ps, duration_ps;
    bool is_count; // of occurrences, with no time
};

// Leaves the stats that are facts in the decoder's key.
static ALWAYS_INLINE enum pb_fault read_event(struct piece_decoder *decoder, struct bytes message, struct xevent *event,
                                              struct stat_numbers *numbers)
{
    struct pb_reader reader = pb_reader_of(message);
    struct pb_field field;
    for (const char *start = reader.at; pb_next(&reader, &field); start = reader.at) {
        if (field.tag == EVENT_STAT) {
            struct xstat stat;
            enum pb_fault fault = stat_read(decoder->plane, field.bytes, &stat);
            if (UNLIKELY(fault))
                return fault;
            if (stat.type->number && stat.value.tag)
                take_number(decoder->plane, &stat, numbers);
            else if (stat.type->fact != XLA_FACTS)
                buffer_add(&decoder->key, bytes_between(start, reader.at));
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

static ALWAYS_INLINE uint32_t shape_of(struct piece_decoder *decoder, uint32_t type, const struct stat_numbers *numbers)
{
    struct shape_head head = {type, numbers->present >> NUMBER_CORRELATION & 1};
    if (decoder->key.count == sizeof head && !head.has_correlation)
        return type;
    memcpy(decoder->key.items, &head, sizeof head);
    uint32_t id = strpool_intern(&decoder->shapes, buffer_bytes(&decoder->key));
    return id ? (uint32_t)decoder->plane->event_types.count + id - 1 : type;
}

static NEVER_INLINE bool to_time_slowly(int64_t timestamp_ns, __int128 offset_ps, int64_t *time_ns)
{
    offset_ps += 500;
    __int128 time = timestamp_ns + offset_ps / 1000 - (offset_ps % 1000 < 0);
    *time_ns = (int64_t)time;
    return time > -TIME_LIMIT_NS && time < TIME_LIMIT_NS;
}

// The duration is not negative. Fails for times beyond the model's range.
static ALWAYS_INLINE bool set_times(int64_t timestamp_ns, const struct xevent *event, struct decoded_span *span)
{
    if (UNLIKELY((uint64_t)(timestamp_ns | event->offset_ps | event->duration_ps) >= TIME_LIMIT_NS / 2))
        return to_time_slowly(timestamp_ns, event->offset_ps, &span->start_ns) &&
               to_time_slowly(timestamp_ns, (__int128)event->offset_ps + event->duration_ps, &span->end_ns);
    span->start_ns = timestamp_ns + (int64_t)((uint64_t)(event->offset_ps + 500) / 1000);
    span->end_ns = timestamp_ns + (int64_t)((uint64_t)(event->offset_ps + event->duration_ps + 500) / 1000);
    return true;
}

static void add_memory_event(struct piece_decoder *decoder, const struct decoded_span *span, enum event_use use,
                             const struct stat_numbers *numbers)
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
        vec_push(&decoder->heap, &decoder->memory, event);
}

static void add_arrow(struct piece_decoder *decoder, int64_t time_ns, const struct stat_numbers *numbers,
                      enum mark_kind kind)
{
    bool produces = kind == MARK_FLOW_START;
    int64_t id = number_or(numbers, produces ? NUMBER_PRODUCER : NUMBER_CONSUMER, UNKNOWN);
    uint32_t type = (uint32_t)number_or(numbers, produces ? NUMBER_PRODUCER_TYPE : NUMBER_CONSUMER_TYPE, 0);
    if (id != UNKNOWN)
        vec_push(&decoder->heap, &decoder->arrows,
                 (struct mark){.time_ns = time_ns, .id = id & INT64_MAX, .name = type, .kind = kind});
}

static void count_dropped(struct dropped_events *dropped, uint64_t offset)
{
    if (!dropped->count++)
        dropped->first_offset = (int64_t)offset;
}

static ALWAYS_INLINE enum pb_fault add_event(struct piece_decoder *decoder, const struct xline *line,
                                             struct bytes message, uint64_t offset)
{
    const struct xplane *plane = decoder->plane;
    struct xevent event = {0};
    struct stat_numbers numbers;
    struct decoded_span span;
    numbers.present = 0;
    decoder->key.count = sizeof(struct shape_head);
    enum pb_fault fault = read_event(decoder, message, &event, &numbers);
    if (UNLIKELY(fault || event.is_count))
        return fault;
    if (UNLIKELY(event.duration_ps < 0 || !set_times(line->timestamp_ns, &event, &span))) {
        count_dropped(event.duration_ps < 0 ? &decoder->negative : &decoder->malformed, offset);
        return PB_OK;
    }
    uint32_t index = id_index_get(&plane->event_ids, event.type_id);
    const struct xevent_type *type = &plane->event_types.items[index];
    if (UNLIKELY(type->has_numbers))
        take_type_numbers(plane, type, &numbers);
    span.shape = shape_of(decoder, index, &numbers);
    if (UNLIKELY(type->use != USE_SPAN)) {
        if (type->use != USE_NONE)
            add_memory_event(decoder, &span, type->use, &numbers);
        return PB_OK;
    }
    span.correlation = number_or(&numbers, NUMBER_CORRELATION, 0);
    span.arguments = decoder->needs & NEED_ARGS ? add_arguments(decoder, type, message) : 0;
    vec_push(&decoder->heap, &decoder->spans, span);
    if (decoder->needs & NEED_TIMELINE && line->kind != LINE_ASYNC) {
        add_arrow(decoder, span.start_ns, &numbers, MARK_FLOW_START);
        add_arrow(decoder, span.start_ns, &numbers, MARK_FLOW_FINISH);
    }
    return PB_OK;
}

static struct bytes load_piece(struct piece_decoder *decoder, const struct source *source,
                               const struct xline_piece *piece)
{
    if (piece->held)
        return (struct bytes){piece->held, piece->size};
    if (!vec_reserve(&decoder->heap, &decoder->input, piece->size))
        return BYTES("");
    struct fault fault = {FAULT_CUT, "the file shrank while it was read"};
    size_t size = source_read_at(source, piece->offset, decoder->input.items, piece->size, &fault);
    if (size < piece->size)
        decoder->fault = (struct xspace_fault){fault, piece->offset + size};
    return (struct bytes){decoder->input.items, size < piece->size ? 0 : size};
}

void piece_decode(struct piece_decoder *decoder, const struct source *source, const struct xline_piece *piece)
{
    decoder->piece = piece;
    decoder->spans.count = decoder->memory.count = decoder->arrows.count = decoder->key.count = 0;
    decoder->negative = decoder->malformed = (struct dropped_events){0};
    args_store_draft_clear(&decoder->arguments);
    if (!vec_reserve(&decoder->heap, &decoder->key, sizeof(struct shape_head)))
        return;
    const struct xline line = decoder->plane->lines.items[piece->line];
    struct bytes text = load_piece(decoder, source, piece);
    struct pb_reader reader = pb_reader_of(text);
    enum pb_fault fault = PB_OK;
    uint64_t offset = piece->offset;
    int64_t count = 0;
    for (struct pb_field field; pb_next(&reader, &field); offset = piece->offset + (size_t)(reader.at - text.data)) {
        if (UNLIKELY(field.tag != XLINE_EVENT))
            continue;
        count++;
        if (UNLIKELY(fault = add_event(decoder, &line, field.bytes, offset)))
            break;
    }
    decoder->event_count = count;
    if (fault || reader.fault)
        decoder->fault = (struct xspace_fault){{FAULT_DAMAGED, pb_fault_text(fault ? fault : reader.fault)}, offset};
    args_store_draft_pack(&decoder->arguments);
}
