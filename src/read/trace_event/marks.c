// The events that give no span: metadata, samples, memory, instants, counters, async events and flows.
#include "frameworks/pytorch/roles.h"
#include "read/trace_event/batch.h"

void batch_add_metadata(struct batch *batch, const struct event *event)
{
    const struct json_record *record = event->record;
    const struct json_token *arguments = json_get(record, SLOT_ARGS);
    struct bytes what = strpool_get(&batch->strings, batch_name(batch, record));
    bool of_process = bytes_starts(what, "process_");
    if (!arguments || (!of_process && !bytes_starts(what, "thread_")))
        return;
    what = bytes_after(what, strlen(of_process ? "process_" : "thread_"));
    struct json_token value;
    if ((!bytes_is(what, "name") && !bytes_is(what, "sort_index")) ||
        !json_member(arguments, batch->loading->scanner, what.data, &value))
        return;
    struct naming naming = {.track = batch_track(batch, record), .order = UNKNOWN, .of_process = of_process};
    if (bytes_is(what, "name"))
        naming.name = value.type <= JSON_NUMBER ? batch_text(batch, &value) : 0;
    else if (!json_to_integer(&value, &naming.order))
        return;
    vec_push(&batch->heap, &batch->namings, naming);
}

void batch_add_samples(struct batch *batch, const struct event *event)
{
    struct buffer *text = &batch->sample_text;
    vec_push(&batch->heap, &batch->sample_events, (struct sample_event){text->count, event->text.size, event->offset});
    buffer_add(text, event->text);
    buffer_add_char(text, '\0'); // a repaired event may lack what would stop the parser
}

// Fills in all but the kind and the attributes, or counts the event as skipped.
static bool start_mark(struct batch *batch, const struct event *event, uint32_t category, struct mark *mark)
{
    const struct json_token *ts = json_get(event->record, SLOT_TS);
    struct fine_time time;
    if (!ts || !json_to_time(ts, &time)) {
        batch_notice(batch, NOTICE_timeline_event_skipped, event);
        return false;
    }
    *mark = (struct mark){.time_ns = rounded_ns(time),
                          .track = batch_track(batch, event->record),
                          .name = batch_name(batch, event->record),
                          .category = category};
    return true;
}

static bool keeps_timeline(const struct batch *batch) { return batch->loading->needs & NEED_TIMELINE; }

// ---- Instants

static int64_t integer_in(const struct json_record *record, unsigned slot)
{
    int64_t value;
    return json_has(record, slot) && json_to_integer(&record->values[slot], &value) ? value : UNKNOWN;
}

static uint32_t device_name(struct batch *batch, int64_t type, int64_t id)
{
    uint64_t unlisted = 0;
    bool is_small = type == (int32_t)type && id == (int32_t)id;
    uint64_t *name = is_small ? map_at(&batch->devices_by_id, map_pair((uint32_t)type, (uint32_t)id)) : &unlisted;
    if (!*name) {
        batch->scratch.count = 0;
        pytorch_name_device(type, id, &batch->scratch);
        *name = strpool_intern(&batch->strings, buffer_bytes(&batch->scratch));
    }
    return (uint32_t)*name;
}

static bool add_memory_event(struct batch *batch, const struct json_record *record, const struct mark *mark)
{
    unsigned traits = batch_traits(batch, mark->name);
    int64_t type = integer_in(record, SLOT_DEVICE_TYPE), id = integer_in(record, SLOT_DEVICE_ID);
    if (!(traits & (NAME_MEMORY | NAME_OUT_OF_MEMORY)) || type == UNKNOWN)
        return false;
    struct memory_event event = {
        .time_ns = mark->time_ns,
        .bytes = integer_in(record, SLOT_BYTES),
        .address = integer_in(record, SLOT_ADDRESS),
        .allocated_bytes = integer_in(record, SLOT_ALLOCATED),
        .reserved_bytes = integer_in(record, SLOT_RESERVED),
        .track = mark->track,
        .device = device_name(batch, type, id == UNKNOWN ? 0 : id),
        .refused = traits & NAME_OUT_OF_MEMORY,
    };
    vec_push(&batch->heap, &batch->memory, event);
    return !event.refused;
}

void batch_add_instant(struct batch *batch, const struct event *event, uint32_t category)
{
    struct mark mark;
    if (!start_mark(batch, event, category, &mark))
        return;
    batch->mark_count++;
    if (add_memory_event(batch, event->record, &mark))
        return;
    if (bytes_is(strpool_get(&batch->strings, mark.name), "CpuProfile"))
        batch_add_samples(batch, event);
    if (!keeps_timeline(batch))
        return;
    const struct json_token *scope = json_get(event->record, SLOT_INSTANT_SCOPE);
    mark.kind = MARK_INSTANT;
    mark.scope = 't';
    if (scope && (json_string_is(scope, BYTES("p")) || json_string_is(scope, BYTES("g"))))
        mark.scope = json_string_is(scope, BYTES("p")) ? 'p' : 'g';
    mark.attrs = batch_attrs(batch, event->record, 0);
    vec_push(&batch->heap, &batch->marks, mark);
}

// ---- Events with an id

static int64_t id_of(struct batch *batch, const struct json_record *record, const struct mark *mark)
{
    const struct json_token *id = json_get(record, SLOT_ID), *id2 = json_get(record, SLOT_ID2),
                            *scope = json_get(record, SLOT_SCOPE);
    struct json_token inner;
    bool local = !id && id2 && json_member(id2, batch->loading->scanner, "local", &inner);
    if (local || (!id && id2 && json_member(id2, batch->loading->scanner, "global", &inner)))
        id = &inner;
    int64_t number;
    if (!local && !scope && (!id || (json_to_integer(id, &number) && number >= 0)))
        return id ? number : 0;
    struct buffer *text = &batch->scratch;
    text->count = 0;
    if (local && mark->track < batch->tracks.count) {
        buffer_add(text, strpool_get(&batch->strings, batch->tracks.items[mark->track].pid));
        buffer_add_char(text, '/');
    }
    if (scope) {
        json_decode(scope, text);
        buffer_add_char(text, ':');
    }
    if (id)
        json_decode(id, text);
    return -(int64_t)strpool_intern(&batch->strings, buffer_bytes(text));
}

void batch_add_counter(struct batch *batch, const struct event *event, uint32_t category)
{
    const struct json_token *arguments = json_get(event->record, SLOT_ARGS);
    struct mark mark;
    if (!start_mark(batch, event, category, &mark) || !arguments || arguments->type != JSON_OBJECT)
        return;
    mark.kind = MARK_COUNTER;
    mark.id = id_of(batch, event->record, &mark);
    struct json_cursor inside = json_enter(arguments, batch->loading->scanner);
    for (struct json_token key, value; json_next(&inside, &key, &value);) {
        if (!json_to_real(&value, &mark.value))
            continue;
        batch->mark_count++;
        if (keeps_timeline(batch)) {
            mark.series = batch_text(batch, &key);
            vec_push(&batch->heap, &batch->marks, mark);
        }
    }
}

void batch_add_paired(struct batch *batch, const struct event *event, uint32_t category, enum mark_kind kind)
{
    struct mark mark;
    if (!start_mark(batch, event, category, &mark))
        return;
    batch->mark_count += kind == MARK_ASYNC_BEGIN;
    bool may_be_only_spans = kind != MARK_ASYNC_STEP && !batch->items.count;
    if (kind < MARK_FLOW_START && !keeps_timeline(batch) && !may_be_only_spans)
        return;
    const struct json_token *binding = json_get(event->record, SLOT_BINDING);
    mark.kind =
        kind == MARK_FLOW_FINISH && !(binding && json_string_is(binding, BYTES("e"))) ? MARK_FLOW_FINISH_AT_NEXT : kind;
    mark.id = id_of(batch, event->record, &mark);
    mark.attrs = kind < MARK_FLOW_START ? batch_attrs(batch, event->record, 0) : 0;
    vec_push(&batch->heap, &batch->marks, mark);
}
