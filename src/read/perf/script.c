// A state machine over lines: a header starts a sample, frames follow it leaf first, and a blank line ends it. Only the
// samples of one event count.
#include "read/perf/script.h"

#include "base/arith.h"
#include "base/text.h"
#include "read/perf/header.h"
#include "read/stacks/memo.h"

#include <stdlib.h>

// ---- Which of a recording's events count

enum event_match {
    EVENT_UNWANTED,
    EVENT_RELATED, // it is the wanted one with modifiers or terms, as "cycles:u" is to "cycles"
    EVENT_WANTED,
};

struct perf_event {
    uint32_t name; // the same on every kind of core
    enum event_match match;
    int64_t sample_count, first_offset;
};

struct perf_events {
    struct heap *heap;
    const char *wanted;            // by --event; if it is null, all are wanted alike
    struct strpool printed, names; // as perf printed them, and as we call them
    VEC(struct perf_event) items;  // by id in `printed`
    uint32_t last;                 // of the sample before, likewise
    struct perf_event chosen;      // the first that matches best
};

enum event_verdict {
    SAMPLE_SKIPPED,
    SAMPLE_COUNTS,
    SAMPLE_STARTS_ANEW, // it counts, and no earlier sample does
};

// The events that did not count.
struct skipped_events {
    const char *names;
    int64_t sample_count, first_offset;
};

enum { MOST_EVENTS_NAMED = 8 };

static void perf_events_init(struct perf_events *events, struct heap *heap, const char *wanted)
{
    *events = (struct perf_events){.heap = heap, .wanted = wanted, .printed.heap = heap, .names.heap = heap};
}

// Intel's cpu_core, cpu_atom and cpu_lowpower, and Arm's and Apple's big and little cores.
static bool is_kind_of_core(struct bytes pmu)
{
    return bytes_starts(pmu, "cpu_") || bytes_starts(pmu, "armv") || bytes_starts(pmu, "apple_");
}

// "cpu_core/cycles/uP" and "cpu_atom/cycles:upp/" are both "cycles:u". Cores differ in how precise they can be.
static void add_name(struct buffer *name, struct bytes printed)
{
    struct bytes rest = printed, pmu = printed, inside;
    bytes_split(&rest, '/', &pmu);
    if (!is_kind_of_core(pmu) || !bytes_split(&rest, '/', &inside)) {
        buffer_add(name, printed);
        return;
    }
    struct bytes event = inside;
    bytes_split(&inside, ':', &event);
    buffer_add(name, event);
    const char *end = printed.data + printed.size;
    for (const char *modifier = event.data + event.size; modifier < end; modifier++) {
        if (strchr(":/pP", *modifier))
            continue;
        buffer_repeat(name, ":", name->count == event.size);
        buffer_add_char(name, *modifier);
    }
}

static enum event_match match_of(struct bytes event, const char *wanted)
{
    if (!wanted || bytes_is(event, wanted))
        return EVENT_WANTED;
    return bytes_starts(event, wanted) && strchr(":/,", event.data[strlen(wanted)]) ? EVENT_RELATED : EVENT_UNWANTED;
}

static struct perf_event describe(struct perf_events *events, struct bytes printed, int64_t offset)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {.heap = events->heap};
    add_name(&buffer, printed);
    struct bytes name = buffer_bytes(&buffer);
    enum event_match by_name = match_of(name, events->wanted), as_printed = match_of(printed, events->wanted);
    // If --event names one kind of core, only that counts.
    if (as_printed > by_name)
        return (struct perf_event){strpool_intern_valid(&events->names, printed), as_printed, 0, offset};
    return (struct perf_event){strpool_intern_valid(&events->names, name), by_name, 0, offset};
}

static bool is_chosen(const struct perf_events *events, const struct perf_event *event)
{
    return event->match && event->match == events->chosen.match && event->name == events->chosen.name;
}

// Call it with the event of each sample.
static enum event_verdict perf_events_judge(struct perf_events *events, struct bytes printed, int64_t offset)
{
    if (!bytes_equal(printed, strpool_get(&events->printed, events->last)))
        events->last = strpool_intern(&events->printed, printed);
    if (!vec_extend(events->heap, &events->items, (size_t)events->last + 1))
        return SAMPLE_SKIPPED;
    struct perf_event *event = &events->items.items[events->last];
    if (!event->sample_count)
        *event = describe(events, printed, offset);
    event->sample_count++;
    if (event->match <= events->chosen.match)
        return is_chosen(events, event) ? SAMPLE_COUNTS : SAMPLE_SKIPPED;
    events->chosen = *event;
    return SAMPLE_STARTS_ANEW;
}

// Of those that match at least so well.
static struct skipped_events perf_events_skipped(const struct perf_events *events, enum event_match least)
{
    struct skipped_events skipped = {.first_offset = INT64_MAX};
    struct buffer text = {.heap = events->heap};
    struct strpool named = {.heap = events->heap};
    VEC_EACH (event, &events->items) {
        if (!event->sample_count || event->match < least || is_chosen(events, event))
            continue;
        skipped.sample_count += event->sample_count;
        skipped.first_offset = min_i64(skipped.first_offset, event->first_offset);
        struct bytes name = event->name ? strpool_get(&events->names, event->name) : BYTES("samples of no named event");
        size_t known = strpool_size(&named);
        if (known <= MOST_EVENTS_NAMED && strpool_intern(&named, name) >= known)
            buffer_format(&text, "%s%s", text.count ? ", " : "", name.data);
    }
    skipped.names = buffer_text(&text);
    return skipped;
}

// ---- Samples

// So many lines of warnings may stand before the first sample.
enum { MOST_LEADING_LINES = 100 };
// Marks a memo's entry as a place in `chains` rather than a frame.
#define IS_CHAIN ((uint32_t)1 << 31)

struct script_parser {
    struct worker *worker;
    struct memo memo;
    uint64_t offset; // of the line in hand
    bool started, timed;
    struct perf_events events;
    int64_t first_period;   // of the event that counts, or UNKNOWN
    struct buffer doubtful; // a line that is a header only if a frame follows it
    uint64_t doubtful_offset;
    bool has_blank_lines; // after its samples

    enum { BETWEEN_SAMPLES, IN_SAMPLE, IN_SKIPPED_SAMPLE } place;
    struct stack_sample sample;
    VEC(uint32_t) frames; // leaf first
    uint32_t own_frame;   // of the header itself, as read_frame gives it
    VEC(uint32_t) chains; // of inlined methods: frames plus 1, innermost first, and then 0
};

static bool is_ignored(struct bytes line) { return !bytes_trim(line).size || line.data[0] == '#'; }

// Whether it is a frame in full, or has an address too long to be an ordinary number.
static bool is_sure_frame(struct bytes text)
{
    enum { SHORTEST_SURE_ADDRESS = 6 };
    struct bytes rest;
    text = bytes_trim(text);
    return perf_after_address(text, &rest) && (bytes_ends(rest, ")") || text.size - rest.size > SHORTEST_SURE_ADDRESS);
}

// A header with a time is enough on the first line. After other text, as in a log, it needs an id and a frame too.
static bool sniff(struct probe *probe)
{
    CLEANUP(window_deinit) struct window window = {0};
    if (!probe_open_lines(probe, &window))
        return false;
    bool after_header = false;
    size_t line_count = 0;
    for (struct bytes line; line_count <= MOST_LEADING_LINES && window_offset(&window) <= MOST_SNIFFED_BYTES &&
                            window_line(&window, &line);) {
        if (is_ignored(line))
            continue;
        struct perf_header header;
        bool timed = perf_read_timed_header(line, &header);
        bool is_header = timed || perf_read_untimed_header(line, &header);
        bool is_sure = is_header && header.tid != UNKNOWN;
        bool is_frame = !is_header && perf_is_frame(line) && (line.data[0] == '\t' || is_sure_frame(line));
        if ((after_header && is_frame) || (timed && (!line_count || (is_sure && is_sure_frame(header.rest))))) {
            probe_add_candidate(probe);
            return true;
        }
        after_header = is_sure || (is_header && !line_count);
        line_count++;
    }
    return false;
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

static uint32_t frame_of_symbol(struct worker *worker, struct bytes symbol, struct bytes object)
{
    if (!symbol.size || bytes_is(symbol, UNKNOWN_NAME))
        return frame_of_object(worker, object);
    uint32_t name = worker_intern(worker, symbol);
    return samples_frame(worker, (struct stack_frame){name, name, worker_intern(worker, object), 0});
}

// perf-map-agent joins a Java method and those inlined in it: "ex.Db::get->ex.Key::hash". Arrows in the names of C++,
// Rust and V8's regular expressions mean no such thing.
static bool is_inline_chain(struct bytes symbol, struct bytes object)
{
    bool is_jit =
        !object.size || bytes_find(object, "jitted-") || (bytes_find(object, "perf-") && bytes_find(object, ".map"));
    return is_jit && bytes_find(symbol, "->") && !bytes_find(symbol, " ") && !bytes_find(symbol, "operator->") &&
           !bytes_find(symbol, "RegExp:") && !bytes_starts(symbol, "->") && !bytes_ends(symbol, "->");
}

static NEVER_INLINE uint32_t decode_frame(struct script_parser *script, struct bytes text)
{
    struct bytes object = take_object(&text), stem = text;
    while (stem.size && memchr("0123456789abcdef", stem.data[stem.size - 1], 16))
        stem.size--;
    if (stem.size < text.size && bytes_drop_suffix(&stem, "+0x"))
        text = stem;
    bool is_chain = is_inline_chain(text, object);
    if (bytes_is(object, "inlined"))
        object.size = 0;
    if (!is_chain)
        return frame_of_symbol(script->worker, text, object) + 1;
    uint32_t chain = IS_CHAIN | (uint32_t)script->chains.count;
    do {
        const char *end = text.data + text.size;
        while (text.size && !bytes_ends(text, "->"))
            text.size--;
        struct bytes method = bytes_between(text.data + text.size, end);
        vec_push(&script->memo.heap, &script->chains, frame_of_symbol(script->worker, method, object) + 1);
    } while (bytes_drop_suffix(&text, "->"));
    return vec_push(&script->memo.heap, &script->chains, 0) ? chain : 0;
}

// The index of the frame plus 1, or a chain; or 0 if the text is none.
static uint32_t read_frame(struct script_parser *script, struct bytes text)
{
    uint32_t *frame = perf_after_address(text, &text) ? memo_frame(&script->memo, text) : NULL;
    if (frame && !*frame)
        *frame = decode_frame(script, text);
    return frame ? *frame : 0;
}

static ALWAYS_INLINE void push_frame(struct script_parser *script, uint32_t frame)
{
    if (UNLIKELY(frame & IS_CHAIN)) {
        for (const uint32_t *link = &script->chains.items[frame & ~IS_CHAIN]; *link; link++)
            vec_push(&script->memo.heap, &script->frames, *link - 1);
    } else if (frame) {
        vec_push(&script->memo.heap, &script->frames, frame - 1);
    }
}

static void end_sample(struct script_parser *script)
{
    if (script->place == IN_SAMPLE) {
        // Without -g, the header has the only frame.
        if (!script->frames.count)
            push_frame(script, script->own_frame);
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
    script->frames.count = script->own_frame = 0;
}

static struct bytes chosen_event(const struct script_parser *script)
{
    return strpool_get(&script->events.names, script->events.chosen.name);
}

// Its periods are nanoseconds.
static bool is_clock(struct bytes event)
{
    return bytes_starts(event, "cpu-clock") || bytes_starts(event, "task-clock");
}

static void start_event(struct script_parser *script, int64_t period)
{
    struct samples *samples = &script->worker->samples;
    samples_clear(script->worker);
    samples->unit = WEIGHT_SAMPLES;
    samples->weighs_periods = false;
    samples->origin.native = true;
    samples->origin.event = worker_intern(script->worker, chosen_event(script));
    samples->origin.period_ns = is_clock(chosen_event(script)) ? max_i64(period, 0) : 0;
    script->first_period = period > 0 ? period : UNKNOWN;
}

// Samples weigh 1 as long as their periods are equal. Once one differs, each weighs its period, as in `perf report`.
static int64_t weigh(struct script_parser *script, int64_t period)
{
    struct samples *samples = &script->worker->samples;
    if (script->first_period == UNKNOWN)
        return 1;
    period = period < 0 ? script->first_period : period;
    if (period != script->first_period && !samples->weighs_periods) {
        samples_multiply(samples, script->first_period);
        samples->weighs_periods = true;
        samples->unit = is_clock(chosen_event(script)) ? WEIGHT_NS : WEIGHT_COUNT;
        samples->origin.period_ns = 0;
    }
    return samples->weighs_periods ? period : 1;
}

static void start_sample(struct script_parser *script, const struct perf_header *header, uint64_t offset)
{
    struct worker *worker = script->worker;
    end_sample(script);
    script->timed |= !script->started && header->time_ns != UNKNOWN;
    script->started = true;
    enum event_verdict verdict = perf_events_judge(&script->events, header->event, (int64_t)offset);
    script->place = verdict == SAMPLE_SKIPPED ? IN_SKIPPED_SAMPLE : IN_SAMPLE;
    if (verdict == SAMPLE_SKIPPED)
        return;
    if (verdict == SAMPLE_STARTS_ANEW)
        start_event(script, header->period);
    uint32_t thread = samples_thread(worker, header->pid, header->tid, worker_intern(worker, header->comm));
    script->sample =
        (struct stack_sample){header->time_ns, weigh(script, header->period), 0, thread, header->cpu, false};
    script->own_frame = read_frame(script, header->rest);
}

// With --show-lost-events, such a line ends in "PERF_RECORD_LOST lost 12".
static void skip_record(struct script_parser *script, struct bytes line)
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

static void skip_line(struct script_parser *script, uint64_t offset, const char *reason)
{
    worker_notice(script->worker, NOTICE_stack_malformed, 1, (int64_t)offset, reason);
}

static const char is_neither[] = "the line is neither a sample's header nor a frame";

static void add_frame(struct script_parser *script, struct bytes line)
{
    if (script->place == IN_SAMPLE) {
        uint32_t frame = read_frame(script, line);
        push_frame(script, frame);
        if (UNLIKELY(!frame) && line.data[0] == '\t' && bytes_trim(line).size) // source lines start with spaces
            skip_line(script, script->offset, is_neither);
    } else if (script->place == BETWEEN_SAMPLES && script->started && perf_is_frame(line)) {
        skip_line(script, script->offset, "a frame appears outside any sample");
    }
}

// Without a time, a header is any line that ends in a colon, as perf's own "Warning:" does. The next line tells.
static NEVER_INLINE void resolve_doubtful_line(struct script_parser *script, struct bytes next)
{
    struct perf_header header;
    bool is_frame = perf_is_frame(next) && !perf_read_timed_header(next, &header);
    if (perf_read_untimed_header(buffer_bytes(&script->doubtful), &header) &&
        (is_frame || (header.tid != UNKNOWN && !bytes_trim(next).size)))
        start_sample(script, &header, script->doubtful_offset);
    else
        skip_line(script, script->doubtful_offset, is_neither);
    script->doubtful.count = 0;
}

static void read_line(struct script_parser *script, struct bytes line)
{
    struct perf_header header;
    if (UNLIKELY(script->doubtful.count))
        resolve_doubtful_line(script, line);
    if (line.size > 1 && line.data[0] == '\t') {
        add_frame(script, line);
        return;
    }
    if (is_ignored(line)) {
        // A blank line may also stand between a header and its frames.
        if (!bytes_starts(line, "#") && (script->frames.count || script->own_frame)) {
            script->has_blank_lines |= script->frames.count > 0;
            end_sample(script);
        }
    } else if (bytes_find(line, "PERF_RECORD_")) {
        end_sample(script);
        skip_record(script, line);
    } else if (perf_read_timed_header(line, &header)) {
        start_sample(script, &header, script->offset);
    } else if (!script->timed && perf_read_untimed_header(line, &header)) {
        if (strpool_find(&script->events.printed, header.event)) {
            start_sample(script, &header, script->offset);
        } else {
            buffer_add(&script->doubtful, line);
            script->doubtful_offset = script->offset;
        }
    } else if (line.data[0] == ' ' || (script->place != BETWEEN_SAMPLES && perf_is_frame(line))) {
        add_frame(script, line);
    } else {
        skip_line(script, script->offset, is_neither);
    }
}

// ---- Lines that another thread has looked at

// A note is an id of the memo's frames, or has this bit and is an index of the headers.
#define IS_HEADER ((uint32_t)1 << 31)

struct script_lane {
    struct memo memo; // holds what read_frame gave for each text, once it has had its turn
    VEC(struct perf_header) headers;
};

static void destroy_lane(void *lane)
{
    memo_deinit(&((struct script_lane *)lane)->memo);
    free(lane);
}

static void *open_lane(void *context, void *old)
{
    struct script_lane *lane = old;
    if (lane && memo_bytes(&lane->memo) <= LANE_BYTES) {
        lane->headers.count = 0;
        return lane;
    }
    if (lane)
        destroy_lane(lane);
    if ((lane = calloc(1, sizeof *lane)))
        memo_init(&lane->memo, ((const struct script_parser *)context)->worker);
    return lane;
}

// Notes the two common kinds of line, by the tests that read_line makes.
static uint32_t note_line(void *argument, struct bytes line)
{
    struct script_lane *lane = argument;
    if (line.size > 1 && line.data[0] == '\t') {
        const uint32_t *frame = perf_after_address(line, &line) ? memo_frame(&lane->memo, line) : NULL;
        return frame ? (uint32_t)(frame - lane->memo.frames.items) : 0;
    }
    struct perf_header header;
    if (is_ignored(line) || bytes_find(line, "PERF_RECORD_") || !perf_read_timed_header(line, &header))
        return 0;
    return vec_push(&lane->memo.heap, &lane->headers, header) ? IS_HEADER | (uint32_t)(lane->headers.count - 1) : 0;
}

static bool read_noted_line(void *context, const struct line *line)
{
    struct script_parser *script = context;
    struct script_lane *lane = line->lane;
    script->offset = line->offset;
    if (!line->note || script->doubtful.count || (!(line->note & IS_HEADER) && script->place != IN_SAMPLE)) {
        read_line(script, line->text);
    } else if (line->note & IS_HEADER) {
        start_sample(script, &lane->headers.items[line->note & ~IS_HEADER], line->offset);
    } else {
        uint32_t *frame = &lane->memo.frames.items[line->note];
        push_frame(script, *frame ? *frame : (*frame = read_frame(script, line->text)));
    }
    return !heap_failed(&script->worker->heap);
}

// ---- The whole text

// perf ends each call graph with a blank line, but so many tools trim that off that its absence alone says nothing.
static bool ends_inside_stack(const struct script_parser *script)
{
    if (script->place != IN_SAMPLE || !script->has_blank_lines || !script->frames.count)
        return false;
    VEC_EACH (node, &script->worker->samples.stacks.nodes)
        if (!node->parent && node->name == *vec_last(&script->frames))
            return false;
    return true;
}

static struct error *report_other_events(struct script_parser *script)
{
    const struct perf_events *events = &script->events;
    struct skipped_events skipped = perf_events_skipped(events, events->chosen.match ? EVENT_RELATED : EVENT_UNWANTED);
    if (!skipped.sample_count)
        return NULL;
    if (!events->chosen.match)
        return error_new("it has no event %s, only %s", events->wanted, skipped.names);
    if (!events->wanted || events->chosen.match != EVENT_WANTED)
        worker_notice(script->worker, NOTICE_other_events_skipped, skipped.sample_count, skipped.first_offset,
                      heap_format(events->heap, "%s was read, but not %s", chosen_event(script).data, skipped.names));
    return NULL;
}

struct error *perf_read_script(struct window *window, struct line_threads threads, const char *event,
                               struct worker *worker)
{
    static const struct line_consumer consumer = {open_lane, note_line, destroy_lane, read_noted_line, 2};
    struct script_parser script = {.worker = worker};
    memo_init(&script.memo, worker);
    script.doubtful.heap = &script.memo.heap;
    perf_events_init(&script.events, &script.memo.heap, event);
    script.offset = lines_read(window, threads, &consumer, &script);
    if (script.doubtful.count)
        skip_line(&script, script.doubtful_offset, is_neither);
    if (!window->source.fault.kind) { // otherwise the last stack may lack its root
        if (ends_inside_stack(&script))
            worker_notice(worker, NOTICE_input_cut_short, 1, (int64_t)script.offset,
                          "the text seems to end before the outermost frames of its last stack");
        end_sample(&script);
    }
    worker_notice_fault(worker, window->source.fault, script.offset);
    struct error *err = report_other_events(&script);
    memo_deinit(&script.memo);
    return err;
}

static struct error *read_text(const struct input_file *input, const struct read_options *options,
                               struct worker *worker)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, &worker->heap, input->file, SOURCE_TEXT);
    window.source.progress_bytes = options->progress_bytes;
    return err ? err : perf_read_script(&window, line_threads_of(options), options->samples.event, worker);
}

const struct reader perf_script_reader = {.format = "perf", .sniff = sniff, .read = read_text, .chooses_event = true};
