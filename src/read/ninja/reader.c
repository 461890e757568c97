// Ninja's .ninja_log. Each build appends a line for each output as its command ends: the start and the end in ms from
// the build's start, a file time, the output, and the command or its hash. Only the last build becomes spans.
#include "read/reader.h"
#include "base/sort.h"
#include "base/text.h"
#include "io/window.h"

#define SIGNATURE "# ninja log v"

// Earlier versions have no tabs. Later ones have changed only the file time and the hash.
enum { OLDEST_VERSION = 4, NEWEST_VERSION = 7, NS_PER_MS = 1000000 };

struct build_step {
    int64_t start_ms, end_ms;
    uint32_t output; // in the log's `outputs`
    uint32_t lane;   // from 1
};

struct ninja_log {
    struct worker *worker;
    struct heap *heap;
    struct strpool outputs;
    VEC(int64_t) last_build;      // by output: the last build that made it, from 1
    VEC(struct build_step) steps; // of the build in hand, in the order of their ends
    struct buffer command;        // of the last of those
    int64_t build_count, step_count;
    bool has_repeats; // some output was made twice
};

static bool sniff(struct probe *probe)
{
    if (!bytes_starts(probe->head, SIGNATURE))
        return false;
    struct candidate *candidate = probe_add_candidate(probe);
    if (candidate && bytes_is(bytes_of(candidate->worker), ".ninja_log"))
        candidate->worker = "ninja";
    return true;
}

static bool take_time(struct bytes *rest, int64_t *ms)
{
    struct bytes field;
    return bytes_split(rest, '\t', &field) && text_to_integer(field, ms) && *ms >= 0 && *ms <= INT32_MAX;
}

// Returns false if the line is malformed.
static bool add_line(struct ninja_log *log, struct bytes rest)
{
    struct build_step step = {0};
    struct bytes file_time, output;
    if (!take_time(&rest, &step.start_ms) || !take_time(&rest, &step.end_ms) || step.end_ms < step.start_ms ||
        !bytes_split(&rest, '\t', &file_time) || !bytes_split(&rest, '\t', &output) || !output.size || !rest.size)
        return false;
    step.output = strpool_intern(&log->outputs, output);
    if (!vec_extend(log->heap, &log->last_build, (size_t)step.output + 1))
        return true;
    int64_t *made_in = &log->last_build.items[step.output];
    const struct build_step *last = log->steps.count ? vec_last(&log->steps) : NULL;
    bool is_same_command = last && last->start_ms == step.start_ms && last->end_ms == step.end_ms &&
                           bytes_equal(rest, buffer_bytes(&log->command));
    // The clock starts again with each build, and no build makes an output twice.
    if (!is_same_command && (!last || step.end_ms < last->end_ms || *made_in == log->build_count)) {
        log->build_count++;
        log->steps.count = 0;
    }
    log->has_repeats |= *made_in != 0;
    *made_in = log->build_count;
    log->worker->event_count++;
    if (is_same_command)
        return true;
    log->step_count++;
    log->command.count = 0;
    buffer_add(&log->command, rest);
    vec_push(log->heap, &log->steps, step);
    return true;
}

static bool starts_before(const void *a, const void *b, const void *context)
{
    const struct build_step *steps = context;
    return steps[*(const size_t *)a].start_ms < steps[*(const size_t *)b].start_ms;
}

static void add_span(struct ninja_log *log, const struct build_step *step)
{
    struct worker *worker = log->worker;
    log->command.count = 0;
    buffer_add_integer(&log->command, step->lane);
    uint32_t pid = worker_intern(worker, BYTES("ninja")), tid = worker_intern(worker, buffer_bytes(&log->command));
    uint32_t track = worker_track(worker, pid, tid),
             name = worker_intern(worker, strpool_get(&log->outputs, step->output));
    if (!heap_failed(&worker->heap))
        worker_add_span(worker, track, (struct span){step->start_ms * NS_PER_MS, step->end_ms * NS_PER_MS, name});
}

// Steps that overlap get different tracks. Those of no length share track 0, where none can lie inside another.
static void add_spans(struct ninja_log *log)
{
    struct build_step *steps = log->steps.items;
    size_t count = log->steps.count, ended = 0, *order = HEAP_ARRAY(log->heap, size_t, count);
    if (!order)
        return;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    sort_stable(log->heap, order, count, sizeof *order, starts_before, steps);
    VEC(uint32_t) free_lanes = {0};
    uint32_t lane_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct build_step *step = &steps[order[i]];
        for (; ended < count && steps[ended].end_ms <= step->start_ms; ended++)
            if (steps[ended].lane)
                vec_push(log->heap, &free_lanes, steps[ended].lane);
        if (step->end_ms > step->start_ms)
            step->lane = free_lanes.count ? free_lanes.items[--free_lanes.count] : ++lane_count;
        add_span(log, step);
    }
}

// Compacting leaves one line for each output, in the order of a hash table, so that about every other end falls.
static bool is_compacted(const struct ninja_log *log)
{
    enum { FEWEST_BUILDS = 4, MOST_STEPS_IN_ORDER = 8 };
    return !log->has_repeats && log->build_count >= FEWEST_BUILDS && log->build_count * 4 > log->step_count &&
           log->steps.count <= MOST_STEPS_IN_ORDER;
}

static struct error *read_lines(struct ninja_log *log, struct window *window)
{
    struct worker *worker = log->worker;
    struct bytes line;
    int64_t version;
    if (!window_line(window, &line) || !bytes_starts(line, SIGNATURE) ||
        !text_to_integer(bytes_after(line, strlen(SIGNATURE)), &version))
        return error_new("its first line does not give the version of Ninja's log");
    if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        return error_new("it is version %lld of Ninja's log, and tracelode reads %d to %d", (long long)version,
                         OLDEST_VERSION, NEWEST_VERSION);
    uint64_t offset = window_offset(window);
    for (; window_line(window, &line); offset = window_offset(window)) {
        if (window->unterminated) {
            source_set_fault(&window->source, FAULT_CUT, "its last line is cut short");
            break;
        }
        if (line.size && !bytes_starts(line, SIGNATURE) && !add_line(log, line))
            worker_notice(worker, NOTICE_entry_malformed, 1, (int64_t)offset, NULL);
    }
    worker_notice_fault(worker, window->source.fault, offset);
    if (is_compacted(log))
        return error_new("Ninja has compacted it, so its builds can no longer be told apart. Build again");
    worker_notice(worker, NOTICE_build_superseded, max_i64(log->build_count - 1, 0), UNKNOWN, NULL);
    worker->trace.conventions.spans_are_build_steps = true;
    add_spans(log);
    return NULL;
}

static struct error *read_log(const struct input_file *input, const struct read_options *options, struct worker *worker)
{
    CLEANUP(heap_deinit) struct heap heap = {.account = worker->heap.account};
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, &heap, input->file, SOURCE_TEXT);
    window.source.progress_bytes = options->progress_bytes;
    struct ninja_log log = {worker, &heap, .outputs.heap = &heap, .command.heap = &heap};
    err = err ? err : read_lines(&log, &window);
    if (heap_failed(&heap))
        heap_fail(&worker->heap);
    return err;
}

const struct reader ninja_reader = {.format = "ninja", .sniff = sniff, .read = read_log};
