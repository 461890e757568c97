#include "read/rbperf/messages.h"

#include "io/json/token.h"
#include "read/rbperf/format.h"

static enum pb_fault read_string(struct rbperf_reading *reading, struct bytes message)
{
    uint32_t key = 0;
    struct bytes text = BYTES("");
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);) {
        if (field.tag == PB_TAG(RBPERF_STRING_KEY, PB_VARINT))
            key = (uint32_t)field.value;
        else if (field.tag == PB_TAG(RBPERF_STRING_TEXT, PB_BYTES))
            text = field.bytes;
    }
    if (!reader.fault) {
        uint64_t id = worker_intern(reading->worker, text);
        *map_at(&reading->strings, key) = id + 1;
    }
    return reader.fault;
}

enum pb_fault rbperf_read_profile_field(struct rbperf_reading *reading, const struct pb_field *field)
{
    struct worker *worker = reading->worker;
    struct sample_origin *origin = &worker->samples.origin;
    switch (field->tag) {
    case PB_TAG(RBPERF_PROFILE_TYPE, PB_VARINT):
        origin->trigger = field->value <= TRIGGER_USDT ? (int)field->value : TRIGGER_TRACEPOINT;
        break;
    case PB_TAG(RBPERF_PROFILE_CREATED, PB_VARINT):
        origin->created_s = (int32_t)field->value;
        break;
    case PB_TAG(RBPERF_PROFILE_HOST, PB_BYTES):
        worker->host = origin->host = worker_intern(worker, field->bytes);
        break;
    case PB_TAG(RBPERF_PROFILE_KERNEL, PB_BYTES):
        origin->kernel = worker_intern(worker, field->bytes);
        break;
    case PB_TAG(RBPERF_PROFILE_VERSION, PB_BYTES):
        origin->recorder_version = worker_intern(worker, field->bytes);
        break;
    case PB_TAG(RBPERF_PROFILE_STRING, PB_BYTES):
        return read_string(reading, field->bytes);
    case PB_TAG(RBPERF_PROFILE_PERIOD, PB_VARINT):
        origin->period_ns = max_i64((int64_t)field->value, 0);
        break;
    case PB_TAG(RBPERF_PROFILE_EVENT, PB_BYTES):
        origin->event = worker_intern(worker, field->bytes);
        break;
    case PB_TAG(RBPERF_PROFILE_LOST, PB_FIXED64):
        origin->lost_count = max_i64((int64_t)field->value, 0);
        break;
    default:
        break;
    }
    return PB_OK;
}

static uint32_t string_of(struct rbperf_reading *reading, uint32_t key)
{
    uint64_t found = map_get(&reading->strings, key);
    if (found)
        return (uint32_t)(found - 1);
    worker_notice(reading->worker, NOTICE_name_missing, 1, (int64_t)reading->offset, NULL);
    uint32_t unknown = worker_intern(reading->worker, BYTES(UNKNOWN_NAME));
    *map_at(&reading->strings, key) = (uint64_t)unknown + 1;
    return unknown;
}

static NEVER_INLINE enum pb_fault decode_frame(struct rbperf_reading *reading, const struct pb_field *outer,
                                               uint32_t *index)
{
    bool keyed = pb_number(outer) == RBPERF_SAMPLE_KEYED_FRAME;
    struct pb_field path = {.bytes = BYTES("")}, method = path;
    struct stack_frame frame = {0};
    struct pb_reader reader = pb_reader_of(outer->bytes);
    for (struct pb_field field; pb_next(&reader, &field);) {
        if (field.tag == PB_TAG(RBPERF_FRAME_PATH, keyed ? PB_VARINT : PB_BYTES))
            path = field;
        else if (field.tag == PB_TAG(RBPERF_FRAME_METHOD, keyed ? PB_VARINT : PB_BYTES))
            method = field;
        else if (field.tag == PB_TAG(RBPERF_FRAME_LINE, PB_VARINT))
            frame.line = (int32_t)field.value;
    }
    if (reader.fault)
        return reader.fault;
    frame.file = keyed ? string_of(reading, (uint32_t)path.value) : worker_intern(reading->worker, path.bytes);
    frame.function = keyed ? string_of(reading, (uint32_t)method.value) : worker_intern(reading->worker, method.bytes);
    *index = samples_frame(reading->worker, frame);
    return PB_OK;
}

static bool is_frame(const struct pb_field *field)
{
    return field->tag == PB_TAG(RBPERF_SAMPLE_FRAME, PB_BYTES) ||
           field->tag == PB_TAG(RBPERF_SAMPLE_KEYED_FRAME, PB_BYTES);
}

// The fields of a sample, but for its frames.
struct sample_head {
    int64_t time_ns;
    int32_t pid, tid, cpu;
    struct bytes comm;
    bool incomplete;
};

static ALWAYS_INLINE void take_head_field(struct sample_head *head, const struct pb_field *field)
{
    if (field->tag == PB_TAG(RBPERF_SAMPLE_TIME, PB_VARINT))
        head->time_ns = (int64_t)field->value;
    else if (field->tag == PB_TAG(RBPERF_SAMPLE_TID, PB_VARINT))
        head->tid = (int32_t)field->value;
    else if (field->tag == PB_TAG(RBPERF_SAMPLE_CPU, PB_VARINT))
        head->cpu = (int32_t)field->value;
    else if (field->tag == PB_TAG(RBPERF_SAMPLE_PID, PB_VARINT))
        head->pid = (int32_t)field->value;
    else if (field->tag == PB_TAG(RBPERF_SAMPLE_COMM, PB_BYTES))
        head->comm = field->bytes;
    else if (field->tag == PB_TAG(RBPERF_SAMPLE_INCOMPLETE, PB_VARINT))
        head->incomplete = field->value;
}

// `text` starts at a sample's first frame. Writers put the frames last, but other fields may follow.
static enum pb_fault read_frames(struct rbperf_reading *reading, struct bytes text, struct sample_head *head,
                                 uint32_t *stack)
{
    struct memo *memo = &reading->memo;
    struct memo_mark known = memo_resume(memo, text, 0);
    *stack = known.stack;
    if (known.end == text.size)
        return PB_OK;
    bool only_frames = true;
    struct pb_reader reader = pb_reader_of(bytes_after(text, known.end));
    const char *start = reader.at;
    for (struct pb_field field; pb_next(&reader, &field); start = reader.at) {
        if (!is_frame(&field)) {
            only_frames = false;
            take_head_field(head, &field);
            continue;
        }
        uint32_t *frame = memo_frame(memo, bytes_between(start, reader.at)), index;
        if (!frame)
            return PB_OK;
        if (!*frame) {
            enum pb_fault fault = decode_frame(reading, &field, &index);
            if (fault)
                return fault;
            *frame = index + 1;
        }
        *stack = samples_push(&reading->worker->samples, *stack, *frame - 1);
        if (only_frames)
            memo_mark(memo, (size_t)(reader.at - text.data), *stack);
    }
    if (only_frames && !reader.fault)
        memo_keep(memo, text, *stack);
    return reader.fault;
}

static uint32_t thread_of(struct rbperf_reading *reading, const struct sample_head *head)
{
    if (reading->has_thread && head->pid == reading->pid && head->tid == reading->tid &&
        bytes_equal(head->comm, buffer_bytes(&reading->comm)))
        return reading->thread;
    reading->has_thread = true;
    reading->pid = head->pid;
    reading->tid = head->tid;
    reading->comm.count = 0;
    buffer_add(&reading->comm, head->comm);
    return reading->thread =
               samples_thread(reading->worker, head->pid ? head->pid : UNKNOWN, head->tid ? head->tid : UNKNOWN,
                              worker_intern(reading->worker, head->comm));
}

enum pb_fault rbperf_read_sample(struct rbperf_reading *reading, struct bytes message)
{
    struct sample_head head = {.cpu = -1, .comm = BYTES("")};
    uint32_t stack = 0;
    struct pb_reader reader = pb_reader_of(message);
    const char *start = reader.at;
    for (struct pb_field field; pb_next(&reader, &field); start = reader.at) {
        if (is_frame(&field)) {
            reader.fault = read_frames(reading, bytes_between(start, reader.end), &head, &stack);
            break;
        }
        take_head_field(&head, &field);
    }
    if (reader.fault)
        return reader.fault;
    bool timed = head.time_ns && head.time_ns > -TIME_LIMIT_NS && head.time_ns < TIME_LIMIT_NS;
    samples_add(reading->worker, (struct stack_sample){timed ? head.time_ns : UNKNOWN, 1, stack,
                                                       thread_of(reading, &head), head.cpu, head.incomplete});
    if (head.incomplete)
        worker_notice(reading->worker, NOTICE_stack_incomplete, 1, (int64_t)reading->offset, NULL);
    return PB_OK;
}

bool rbperf_sample_has_keys(struct bytes message)
{
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);)
        if (field.tag == PB_TAG(RBPERF_SAMPLE_KEYED_FRAME, PB_BYTES))
            return true;
    return false;
}
