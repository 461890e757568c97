// rbperf's two kinds of file: COMPACT, which is one message, and STREAMING, which is a record for each sample.
#include "read/reader.h"
#include "read/rbperf/format.h"
#include "read/rbperf/messages.h"
#include "read/stacks/fields.h"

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

static void skip_sample(struct rbperf_reading *reading, enum pb_fault fault)
{
    if (fault)
        worker_notice(reading->worker, NOTICE_stack_malformed, 1, (int64_t)reading->offset, pb_fault_text(fault));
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

static struct error *read_streaming(struct rbperf_reading *reading, struct window *window)
{
    struct bytes record;
    if (!next_record(window, &record))
        return error_new("byte %d: it has no whole header", RBPERF_START_BYTES);
    struct pb_reader header = pb_reader_of(record);
    for (struct pb_field field; pb_next(&header, &field);)
        rbperf_read_profile_field(reading, &field);
    if (header.fault)
        return error_new("byte %d: in its header, %s", RBPERF_START_BYTES, pb_fault_text(header.fault));
    for (reading->offset = window_offset(window); next_record(window, &record) && !heap_failed(&reading->worker->heap);
         reading->offset = window_offset(window))
        skip_sample(reading, rbperf_read_sample(reading, record));
    return NULL;
}

// The names follow the samples, so they get a pass of their own.
static struct error *read_compact_names(struct rbperf_reading *reading, struct window *window)
{
    if (!window_need(window, 1) && !window->source.fault.kind)
        return error_new("it has only its first 8 bytes: rbperf writes the rest on Ctrl-C, and was killed before");
    bool needs_names = false, has_names = false;
    for (struct pb_field field; window_field(window, &field);) {
        if (field.tag == PB_TAG(RBPERF_PROFILE_SAMPLE, PB_BYTES))
            needs_names = needs_names || rbperf_sample_has_keys(field.bytes);
        else if (!rbperf_read_profile_field(reading, &field))
            has_names |= field.tag == PB_TAG(RBPERF_PROFILE_STRING, PB_BYTES);
    }
    if (has_names || !needs_names)
        return NULL;
    const char *reason = window->source.fault.kind ? window->source.fault.reason : "the file ends";
    return error_new("byte %llu: %s before the names of its frames, which come last",
                     (unsigned long long)window_offset(window), reason);
}

static void read_compact_samples(struct rbperf_reading *reading, struct window *window)
{
    reading->offset = window_offset(window);
    for (struct pb_field field; window_field(window, &field) && !heap_failed(&reading->worker->heap);
         reading->offset = window_offset(window))
        if (field.tag == PB_TAG(RBPERF_PROFILE_SAMPLE, PB_BYTES))
            skip_sample(reading, rbperf_read_sample(reading, field.bytes));
}

static struct error *read_file(struct rbperf_reading *reading, const struct input_file *input,
                               const struct read_options *options)
{
    struct worker *worker = reading->worker;
    CLEANUP(window_deinit) struct window window = {0};
    int storage = 0;
    struct error *err = open_file(&window, input, worker, &storage);
    if (!err && storage == RBPERF_COMPACT && !(err = read_compact_names(reading, &window))) {
        window_deinit(&window);
        err = open_file(&window, input, worker, &storage);
    }
    if (err)
        return err;
    window.source.progress_bytes = options->progress_bytes;
    if (storage == RBPERF_COMPACT)
        read_compact_samples(reading, &window);
    else
        err = read_streaming(reading, &window);
    worker_notice_fault(worker, window.source.fault, window_offset(&window));
    worker_notice(worker, NOTICE_samples_lost, worker->samples.origin.lost_count, UNKNOWN, NULL);
    return err;
}

static struct error *read_rbperf(const struct input_file *input, const struct read_options *options,
                                 struct worker *worker)
{
    struct rbperf_reading reading = {.worker = worker};
    memo_init(&reading.memo, worker);
    reading.strings.heap = reading.comm.heap = &reading.memo.heap;
    struct error *err = read_file(&reading, input, options);
    memo_deinit(&reading.memo);
    return err;
}

const struct reader rbperf_reader = {.format = "rbperf", .sniff = sniff, .read = read_rbperf};
