// rbperf's two kinds of file: COMPACT, which is one message, and STREAMING, which is a record for each sample.
#include "io/protobuf.h"
#include "read/rbperf/format.h"
#include "read/stacks/common.h"
#include "read/stacks/memo.h"

struct rbperf_parser {
    struct worker *worker;
    struct memo memo;
    struct map strings; // by key: the id in the worker, plus 1
    uint64_t offset;    // of the message in hand

    // The last sample's thread, which is likely the next one's.
    bool has_thread;
    int32_t pid, tid;
    struct buffer comm;
    uint32_t thread;
};

// ---- Messages. One that does not decode adds nothing, and its fault is returned.

static enum pb_fault read_string(struct rbperf_parser *parser, struct bytes message)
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
        uint64_t id = worker_intern(parser->worker, text);
        *map_at(&parser->strings, key) = id + 1;
    }
    return reader.fault;
}

// A field of the Profile, other than a sample.
static enum pb_fault read_profile_field(struct rbperf_parser *parser, const struct pb_field *field)
{
    struct worker *worker = parser->worker;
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
        return read_string(parser, field->bytes);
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

static uint32_t string_of(struct rbperf_parser *parser, uint32_t key)
{
    uint64_t found = map_get(&parser->strings, key);
    if (found)
        return (uint32_t)(found - 1);
    worker_notice(parser->worker, NOTICE_name_missing, 1, (int64_t)parser->offset, NULL);
    uint32_t unknown = worker_intern(parser->worker, BYTES(UNKNOWN_NAME));
    *map_at(&parser->strings, key) = (uint64_t)unknown + 1;
    return unknown;
}

static NEVER_INLINE enum pb_fault decode_frame(struct rbperf_parser *parser, const struct pb_field *outer,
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
    frame.file = keyed ? string_of(parser, (uint32_t)path.value) : worker_intern(parser->worker, path.bytes);
    frame.function = keyed ? string_of(parser, (uint32_t)method.value) : worker_intern(parser->worker, method.bytes);
    *index = samples_frame(parser->worker, frame);
    return PB_OK;
}

static bool is_frame(const struct pb_field *field)
{
    return field->tag == PB_TAG(RBPERF_SAMPLE_FRAME, PB_BYTES) ||
           field->tag == PB_TAG(RBPERF_SAMPLE_KEYED_FRAME, PB_BYTES);
}

// The fields of a sample, but for its frames.
struct rbperf_sample {
    int64_t time_ns;
    int32_t pid, tid, cpu;
    struct bytes comm;
    bool incomplete;
};

static ALWAYS_INLINE void take_head_field(struct rbperf_sample *head, const struct pb_field *field)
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
static enum pb_fault read_frames(struct rbperf_parser *parser, struct bytes text, struct rbperf_sample *head,
                                 uint32_t *stack)
{
    struct memo *memo = &parser->memo;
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
            enum pb_fault fault = decode_frame(parser, &field, &index);
            if (fault)
                return fault;
            *frame = index + 1;
        }
        *stack = samples_push(&parser->worker->samples, *stack, *frame - 1);
        if (only_frames)
            memo_mark(memo, (size_t)(reader.at - text.data), *stack);
    }
    if (only_frames && !reader.fault)
        memo_keep(memo, text, *stack);
    return reader.fault;
}

static uint32_t thread_of(struct rbperf_parser *parser, const struct rbperf_sample *head)
{
    if (parser->has_thread && head->pid == parser->pid && head->tid == parser->tid &&
        bytes_equal(head->comm, buffer_bytes(&parser->comm)))
        return parser->thread;
    parser->has_thread = true;
    parser->pid = head->pid;
    parser->tid = head->tid;
    parser->comm.count = 0;
    buffer_add(&parser->comm, head->comm);
    return parser->thread = samples_thread(parser->worker, head->pid ? head->pid : UNKNOWN,
                                           head->tid ? head->tid : UNKNOWN, worker_intern(parser->worker, head->comm));
}

static enum pb_fault read_sample(struct rbperf_parser *parser, struct bytes message)
{
    struct rbperf_sample head = {.cpu = -1, .comm = BYTES("")};
    uint32_t stack = 0;
    struct pb_reader reader = pb_reader_of(message);
    const char *start = reader.at;
    for (struct pb_field field; pb_next(&reader, &field); start = reader.at) {
        if (is_frame(&field)) {
            reader.fault = read_frames(parser, bytes_between(start, reader.end), &head, &stack);
            break;
        }
        take_head_field(&head, &field);
    }
    if (reader.fault)
        return reader.fault;
    bool timed = head.time_ns && head.time_ns > -TIME_LIMIT_NS && head.time_ns < TIME_LIMIT_NS;
    samples_add(parser->worker, (struct stack_sample){timed ? head.time_ns : UNKNOWN, 1, stack,
                                                      thread_of(parser, &head), head.cpu, head.incomplete});
    if (head.incomplete)
        worker_notice(parser->worker, NOTICE_stack_incomplete, 1, (int64_t)parser->offset, NULL);
    return PB_OK;
}

// Whether a sample refers to the string table.
static bool sample_has_keys(struct bytes message)
{
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);)
        if (field.tag == PB_TAG(RBPERF_SAMPLE_KEYED_FRAME, PB_BYTES))
            return true;
    return false;
}

// ---- Files

static bool sniff(struct probe *probe)
{
    // Text may start with the word too, but no text goes on with a NUL.
    size_t size = probe->head.size;
    if (!bytes_starts(probe->head, RBPERF_MAGIC) || (size >= RBPERF_START_BYTES && probe->head.data[7]))
        return false;
    probe_add_candidate(probe);
    return true;
}

static struct error *open_file(struct window *window, const struct input_file *input, struct worker *worker,
                               int *storage)
{
    struct error *err = window_open(window, &worker->heap, input->file, SOURCE_BINARY);
    if (err)
        return err;
    if (!window_need(window, RBPERF_START_BYTES))
        return error_new("it ends inside rbperf's first 8 bytes");
    *storage = (uint8_t)window_take(window, RBPERF_START_BYTES).data[6];
    return *storage > RBPERF_COMPACT ? error_new("byte 6: rbperf has no storage type %d", *storage) : NULL;
}

static void skip_sample(struct rbperf_parser *parser, enum pb_fault fault)
{
    if (fault)
        worker_notice(parser->worker, NOTICE_stack_malformed, 1, (int64_t)parser->offset, pb_fault_text(fault));
}

static bool next_record(struct window *window, struct bytes *record)
{
    if (!window_need(window, RBPERF_LENGTH_BYTES)) {
        if (window->unread.size)
            source_set_fault(&window->source, FAULT_CUT, "the file ends inside a record");
        return false;
    }
    size_t size = 0;
    for (int i = 0; i < RBPERF_LENGTH_BYTES; i++)
        size |= (size_t)(uint8_t)window->unread.data[i] << 8 * i;
    if (size > WINDOW_LIMIT_BYTES) {
        source_set_fault(&window->source, FAULT_DAMAGED, "a record is larger than the limit of 64 MiB");
        return false;
    }
    if (!window_need(window, RBPERF_LENGTH_BYTES + size)) {
        source_set_fault(&window->source, FAULT_CUT, "the file ends inside a record");
        return false;
    }
    *record = bytes_after(window_take(window, RBPERF_LENGTH_BYTES + size), RBPERF_LENGTH_BYTES);
    return true;
}

static struct error *read_streaming(struct rbperf_parser *parser, struct window *window)
{
    struct bytes record;
    if (!next_record(window, &record))
        return error_new("byte %d: its header is incomplete", RBPERF_START_BYTES);
    struct pb_reader header = pb_reader_of(record);
    for (struct pb_field field; pb_next(&header, &field);)
        read_profile_field(parser, &field);
    if (header.fault)
        return error_new("byte %d: in its header, %s", RBPERF_START_BYTES, pb_fault_text(header.fault));
    for (parser->offset = window_offset(window); next_record(window, &record) && !heap_failed(&parser->worker->heap);
         parser->offset = window_offset(window))
        skip_sample(parser, read_sample(parser, record));
    return NULL;
}

// The names follow the samples, so they get a pass of their own.
static struct error *read_compact_names(struct rbperf_parser *parser, struct window *window)
{
    if (!window_need(window, 1) && !window->source.fault.kind)
        return error_new("it has only its first 8 bytes: rbperf writes the rest on Ctrl-C, but was killed first");
    bool needs_names = false, has_names = false;
    for (struct pb_field field; window_field(window, &field);) {
        if (field.tag == PB_TAG(RBPERF_PROFILE_SAMPLE, PB_BYTES))
            needs_names = needs_names || sample_has_keys(field.bytes);
        else if (!read_profile_field(parser, &field))
            has_names |= field.tag == PB_TAG(RBPERF_PROFILE_STRING, PB_BYTES);
    }
    if (has_names || !needs_names)
        return NULL;
    const char *reason = window->source.fault.kind ? window->source.fault.reason : "the file ends";
    return error_new("byte %llu: %s before the names of its frames, which come last",
                     (unsigned long long)window_offset(window), reason);
}

static void read_compact_samples(struct rbperf_parser *parser, struct window *window)
{
    parser->offset = window_offset(window);
    for (struct pb_field field; window_field(window, &field) && !heap_failed(&parser->worker->heap);
         parser->offset = window_offset(window))
        if (field.tag == PB_TAG(RBPERF_PROFILE_SAMPLE, PB_BYTES))
            skip_sample(parser, read_sample(parser, field.bytes));
}

static struct error *read_file(struct rbperf_parser *parser, const struct input_file *input,
                               const struct read_options *options)
{
    struct worker *worker = parser->worker;
    CLEANUP(window_deinit) struct window window = {0};
    int storage = 0;
    struct error *err = open_file(&window, input, worker, &storage);
    if (!err && storage == RBPERF_COMPACT && !(err = read_compact_names(parser, &window))) {
        window_deinit(&window);
        err = open_file(&window, input, worker, &storage);
    }
    if (err)
        return err;
    window.source.progress_bytes = options->progress_bytes;
    if (storage == RBPERF_COMPACT)
        read_compact_samples(parser, &window);
    else
        err = read_streaming(parser, &window);
    worker_notice_fault(worker, window.source.fault, window_offset(&window));
    worker_notice(worker, NOTICE_samples_lost, worker->samples.origin.lost_count, UNKNOWN, NULL);
    return err;
}

static struct error *read_rbperf(const struct input_file *input, const struct read_options *options,
                                 struct worker *worker)
{
    struct rbperf_parser parser = {.worker = worker};
    memo_init(&parser.memo, worker);
    parser.strings.heap = parser.comm.heap = &parser.memo.heap;
    struct error *err = read_file(&parser, input, options);
    memo_deinit(&parser.memo);
    return err;
}

const struct reader rbperf_reader = {.format = "rbperf", .sniff = sniff, .read = read_rbperf};
