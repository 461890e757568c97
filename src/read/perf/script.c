#include "read/perf/script.h"

#include "base/text.h"
#include "read/perf/header.h"
#include "read/stacks/memo.h"

enum { MOST_EVENTS_NAMED = 8 };

struct script {
    struct worker *worker;
    struct memo memo;
    uint64_t offset; // of the line in hand
    bool started, timed;
    struct buffer event; // the first

    enum { BETWEEN_SAMPLES, IN_SAMPLE, IN_SKIPPED_SAMPLE } place;
    struct stack_sample sample;
    VEC(uint32_t) frames; // leaf first
    uint32_t own_frame;   // of the header itself, plus 1

    struct strpool other_events;
    int64_t other_count, other_offset;
};

static bool is_ignored(struct bytes line) { return !bytes_trim(line).size || line.data[0] == '#'; }

static bool sniff(struct probe *probe)
{
    CLEANUP(window_deinit) struct window window = {0};
    if (!probe_open_lines(probe, &window))
        return false;
    struct bytes line, rest;
    do {
        if (window_offset(&window) > MOST_SNIFFED_BYTES || !window_line(&window, &line))
            return false;
    } while (is_ignored(line));
    struct perf_header header;
    if (!perf_read_timed_header(line, &header) &&
        !(perf_read_untimed_header(line, &header) && window_line(&window, &line) && bytes_starts(line, "\t") &&
          perf_after_address(line, &rest)))
        return false;
    probe_offer(probe);
    return true;
}

// Takes off the group in parentheses that ends the text. Both it and the symbol before it may hold more of them.
static struct bytes take_object(struct bytes *text)
{
    size_t depth = 0;
    for (size_t at = bytes_ends(*text, ")") ? text->size : 0; at-- > 0;) {
        depth = depth + (text->data[at] == ')') - (text->data[at] == '(');
        if (depth)
            continue;
        if (at && text->data[at - 1] != ' ')
            break;
        struct bytes object = {text->data + at + 1, text->size - at - 2};
        *text = bytes_trim((struct bytes){text->data, at});
        return object;
    }
    return BYTES("");
}

static NEVER_INLINE uint32_t decode_frame(struct worker *worker, struct bytes text)
{
    struct bytes object = take_object(&text), stem = text;
    while (stem.size && memchr("0123456789abcdef", stem.data[stem.size - 1], 16))
        stem.size--;
    if (stem.size < text.size && bytes_drop_suffix(&stem, "+0x"))
        text = stem;
    if (bytes_is(object, "inlined"))
        object.size = 0;
    if (!text.size || bytes_is(text, UNKNOWN_NAME))
        return frame_of_object(worker, object);
    uint32_t name = worker_intern(worker, text);
    return samples_frame(worker, (struct stack_frame){name, name, worker_intern(worker, object), 0});
}

// The index of the frame, plus 1; or 0 if the text is none.
static uint32_t read_frame(struct script *script, struct bytes text)
{
    uint32_t *frame = perf_after_address(text, &text) ? memo_frame(&script->memo, text) : NULL;
    if (frame && !*frame)
        *frame = decode_frame(script->worker, text) + 1;
    return frame ? *frame : 0;
}

static void end_sample(struct script *script)
{
    if (script->place == IN_SAMPLE) {
        // Without -g, the header has the only frame.
        if (!script->frames.count && script->own_frame)
            vec_push(&script->memo.heap, &script->frames, script->own_frame - 1);
        uint32_t *frames = script->frames.items;
        for (size_t low = 0, high = script->frames.count; low + 1 < high; low++, high--) {
            uint32_t held = frames[low];
            frames[low] = frames[high - 1];
            frames[high - 1] = held;
        }
        script->sample.stack = memo_stack_of(&script->memo, frames, script->frames.count);
        samples_add(script->worker, script->sample);
    }
    script->place = BETWEEN_SAMPLES;
    script->frames.count = 0;
}

static void take_first_event(struct script *script, const struct perf_header *header)
{
    struct sample_origin *origin = &script->worker->samples.origin;
    script->started = origin->native = true;
    script->timed = header->time_ns != UNKNOWN;
    buffer_add(&script->event, header->event);
    origin->event = worker_intern(script->worker, header->event);
    if (bytes_starts(header->event, "cpu-clock") || bytes_starts(header->event, "task-clock"))
        origin->period_ns = max_i64(header->period, 0);
}

static void start_sample(struct script *script, const struct perf_header *header)
{
    struct worker *worker = script->worker;
    if (!script->started)
        take_first_event(script, header);
    if (!bytes_equal(header->event, buffer_bytes(&script->event))) {
        script->other_offset = script->other_count++ ? script->other_offset : (int64_t)script->offset;
        if (script->other_events.strings.count < MOST_EVENTS_NAMED)
            strpool_intern_valid(&script->other_events, header->event);
        script->place = IN_SKIPPED_SAMPLE;
        return;
    }
    uint32_t thread = samples_thread(worker, header->pid, header->tid, worker_intern(worker, header->comm));
    script->sample = (struct stack_sample){header->time_ns, 1, 0, thread, header->cpu, false};
    script->own_frame = read_frame(script, header->rest);
    script->place = IN_SAMPLE;
}

// With --show-lost-events, such a line ends in "PERF_RECORD_LOST lost 12".
static void skip_record(struct script *script, struct bytes line)
{
    int64_t count;
    line = bytes_trim(line);
    if (bytes_find(line, "PERF_RECORD_LOST lost ") &&
        text_to_integer(bytes_after(line, line.size - bytes_trailing_digits(line)), &count)) {
        accumulate(&script->worker->samples.origin.lost_count, count);
        worker_notice(script->worker, NOTICE_samples_lost, count, (int64_t)script->offset, NULL);
    }
    script->place = IN_SKIPPED_SAMPLE;
}

static void add_frame(struct script *script, struct bytes line)
{
    uint32_t frame = script->place == IN_SAMPLE ? read_frame(script, line) : 0;
    if (frame)
        vec_push(&script->memo.heap, &script->frames, frame - 1);
}

static void read_line(struct script *script, struct bytes line)
{
    struct perf_header header;
    if (line.size > 1 && line.data[0] == '\t') {
        add_frame(script, line);
        return;
    }
    if (is_ignored(line)) {
        if (!bytes_starts(line, "#"))
            end_sample(script);
    } else if (bytes_find(line, "PERF_RECORD_")) {
        end_sample(script);
        skip_record(script, line);
    } else if (perf_read_timed_header(line, &header) || (!script->timed && perf_read_untimed_header(line, &header))) {
        end_sample(script);
        start_sample(script, &header);
    } else if (line.data[0] == ' ') {
        add_frame(script, line);
    } else {
        end_sample(script);
        worker_notice(script->worker, NOTICE_stack_malformed, 1, (int64_t)script->offset,
                      "the line is neither a sample's header nor a frame");
    }
}

static void notice_other_events(struct script *script)
{
    struct buffer text = {.heap = &script->memo.heap};
    buffer_format(&text, "%s was read, but not ", buffer_text(&script->event));
    for (uint32_t id = 1; id < strpool_size(&script->other_events); id++)
        buffer_format(&text, "%s%s", id > 1 ? ", " : "", strpool_get(&script->other_events, id).data);
    worker_notice(script->worker, NOTICE_other_events_skipped, script->other_count, script->other_offset,
                  buffer_text(&text));
}

void perf_read_script(struct window *window, struct worker *worker)
{
    struct script script = {.worker = worker, .offset = window_offset(window)};
    memo_init(&script.memo, worker);
    script.event.heap = script.other_events.heap = &script.memo.heap;
    for (struct bytes line; window_line(window, &line) && !heap_failed(&worker->heap);
         script.offset = window_offset(window))
        read_line(&script, line);
    if (!window->source.fault.kind) // otherwise the last stack may lack its root
        end_sample(&script);
    worker_notice_fault(worker, window->source.fault, script.offset);
    notice_other_events(&script);
    memo_deinit(&script.memo);
}

static struct error *read_text(const struct input *input, const struct read_options *options, struct worker *worker)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, &worker->heap, input->file, SOURCE_TEXT);
    window.source.progress_bytes = options->progress_bytes;
    if (!err)
        perf_read_script(&window, worker);
    return err;
}

const struct reader perf_script_reader = {.format = "perf", .sniff = sniff, .read = read_text};
