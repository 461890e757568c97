// A perf.data, which holds addresses rather than names. The user's own `perf script` knows how to look them up.
#include "base/child.h"
#include "io/local_file.h"
#include "io/window.h"
#include "read/perf/header.h"
#include "read/perf/script.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

// ---- Running perf

struct perf_run {
    struct child child;
    struct window text;   // its output
    struct buffer errors; // the start of its errors
};

#define MOST_ERROR_BYTES (4 * KIB)

// perf's output as a stream. Its standard error is read meanwhile, so that it never blocks on that pipe.
struct perf_output {
    struct byte_stream stream;
    struct child *child;
    struct buffer *errors;
    bool errors_ended;
};

static void gather_errors(struct perf_output *output)
{
    char text[KIB];
    ssize_t count = read(output->child->pipes[2], text, sizeof text);
    output->errors_ended = !count || (count < 0 && errno != EINTR && errno != EAGAIN);
    if (count > 0 && output->errors->count < MOST_ERROR_BYTES)
        buffer_add(output->errors, (struct bytes){text, (size_t)count});
}

static size_t read_output(struct byte_stream *stream, char *out, size_t size)
{
    struct perf_output *output = (struct perf_output *)stream;
    size_t done = 0;
    while (done < size) {
        struct pollfd pipes[] = {{output->child->pipes[1], POLLIN, 0},
                                 {output->errors_ended ? -1 : output->child->pipes[2], POLLIN, 0}};
        if (poll(pipes, COUNT_OF(pipes), -1) < 0 && errno != EINTR)
            break;
        if (pipes[1].revents) {
            gather_errors(output);
        } else if (pipes[0].revents) {
            ssize_t count = read(pipes[0].fd, out + done, size - done);
            if (!count || (count < 0 && errno != EINTR && errno != EAGAIN))
                break;
            done += count > 0 ? (size_t)count : 0;
        }
    }
    return done;
}

// The run must not move afterwards; start it zeroed.
static struct error *perf_run_start(struct perf_run *run, struct heap *heap, const char *path)
{
    const char *file = heap_format(heap, "%s%s", path[0] == '-' ? "./" : "", path);
    const char *argv[] = {"perf", "script", "-F", "+pid", "--show-lost-events", "-i", file, NULL};
    // Without DEBUGINFOD_URLS, perf asks no server for symbols.
    struct child_plan plan = {.argv = argv,
                              .environment = (const char *const[]){"DEBUGINFOD_URLS", NULL},
                              .streams = {CHILD_NULL, CHILD_PIPE, CHILD_PIPE}};
    struct error *err = child_start(&run->child, &plan);
    if (err)
        return err;
    run->errors.heap = heap;
    window_init(&run->text, heap);
    struct perf_output *output = source_init_with(&run->text.source, sizeof *output, read_output);
    if (!output)
        return error_no_memory();
    output->child = &run->child;
    output->errors = &run->errors;
    return NULL;
}

// Ends perf if it has not been waited for.
static void perf_run_deinit(struct perf_run *run)
{
    window_deinit(&run->text);
    if (run->errors.heap)
        buffer_deinit(&run->errors);
    child_deinit(&run->child);
}

// ---- Texts that `perf script` made of a perf.data, whose samples must count only once
//
// File names do not tell, so perf prints the recording. A text was made of it if its first sample is among those.

// So many samples at the start of each are compared.
enum { OPENING_SAMPLES = 256 };
// What a text's preference becomes. That of the perf.data is 0.
enum { BEFORE_DATA = -1, AFTER_DATA = 1 };

// Goes through the samples of a text.
struct sample_scan {
    struct window *window;
    int64_t sample_count;
    int64_t time_us, tid; // of the sample in hand, or UNKNOWN
    bool at_leaf;
    // Of the opening samples:
    uint64_t hash; // of the addresses of their leaves
    int64_t unnamed_count, frame_count;
};

static void note_frame(struct sample_scan *scan, struct bytes line)
{
    struct bytes symbol;
    if (scan->sample_count > OPENING_SAMPLES || !perf_after_address(line, &symbol))
        return;
    line = bytes_trim(line);
    for (size_t i = 0; scan->at_leaf && i < line.size && line.data[i] != ' '; i++)
        scan->hash = (scan->hash + (uint8_t)line.data[i]) * 0x9e3779b97f4a7c15;
    scan->at_leaf = false;
    scan->frame_count++;
    scan->unnamed_count += !symbol.size || bytes_starts(symbol, UNKNOWN_NAME);
}

static bool next_sample(struct sample_scan *scan)
{
    for (struct bytes line; window_line(scan->window, &line);) {
        struct perf_header header;
        bool may_be_header = !bytes_starts(line, "\t") && !bytes_starts(line, "#");
        if (may_be_header && bytes_find(line, "PERF_RECORD_"))
            continue;
        if (may_be_header && (perf_read_timed_header(line, &header) ||
                              (perf_read_untimed_header(line, &header) && header.tid != UNKNOWN))) {
            scan->sample_count++;
            scan->time_us = header.time_ns == UNKNOWN ? UNKNOWN : header.time_ns / 1000;
            scan->tid = header.tid;
            scan->at_leaf = true;
            note_frame(scan, header.rest);
            return true;
        }
        if (perf_is_frame(line))
            note_frame(scan, line);
    }
    return false;
}

static void scan_past(struct sample_scan *scan, int64_t sample_count)
{
    while (scan->sample_count <= sample_count && next_sample(scan))
        continue;
}

struct script_text {
    struct candidate *candidate;
    struct sample_scan first, opening; // as they stood after the first sample, and after the opening ones
    bool is_conversion;
};

static struct script_text scan_text(struct heap *heap, struct candidate *candidate, int64_t sample_count)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, heap, candidate->input.file, SOURCE_TEXT);
    struct script_text text = {candidate, .first.window = &window};
    if (!err && next_sample(&text.first)) {
        text.opening = text.first;
        scan_past(&text.opening, sample_count);
    }
    error_destroy(err); // it is reported when the file is read
    text.first.window = text.opening.window = NULL;
    return text;
}

// Compares the sample in hand with a text's first. Returns whether a later one may yet be it.
static bool look_for(struct script_text *text, const struct sample_scan *data)
{
    const struct sample_scan *first = &text->first;
    if (first->time_us == UNKNOWN)
        return false;
    text->is_conversion |= first->time_us == data->time_us && (first->tid == data->tid || first->tid == UNKNOWN);
    return !text->is_conversion && data->time_us != UNKNOWN && data->time_us <= first->time_us;
}

// The text may have been made where the programs' symbols were. It is better if it names more and lacks no sample.
static bool is_better(struct heap *heap, const struct script_text *text, struct sample_scan *data)
{
    if (text->opening.hash != data->hash || text->opening.unnamed_count >= data->unnamed_count ||
        text->opening.frame_count - text->opening.unnamed_count <= data->frame_count - data->unnamed_count)
        return false;
    scan_past(data, INT64_MAX);
    return scan_text(heap, text->candidate, INT64_MAX).opening.sample_count >= data->sample_count;
}

// See `find_conversions` of struct reader.
static void find_conversions(struct candidate *data, struct candidate *const *others, size_t count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    VEC(struct script_text) texts = {0};
    for (size_t i = 0; !file_is_spooled(data->input.file) && i < count; i++) {
        if (others[i]->input.reader != &perf_script_reader || others[i]->input.preference)
            continue;
        struct script_text text = scan_text(&heap, others[i], OPENING_SAMPLES);
        if (text.first.sample_count)
            vec_push(&heap, &texts, text);
    }
    CLEANUP(local_file_deinit) struct local_file local = {0};
    CLEANUP(perf_run_deinit) struct perf_run run = {0};
    struct error *err = texts.count ? local_file_init(&local, data->input.file) : NULL;
    err = err || !texts.count ? err : perf_run_start(&run, &heap, local.path);
    bool started = texts.count && !err;
    error_destroy(err); // without perf only the texts can be read
    if (!started)
        return;
    struct sample_scan scan = {.window = &run.text};
    for (bool looking = true; (looking || scan.sample_count <= OPENING_SAMPLES) && next_sample(&scan);) {
        looking = false;
        VEC_EACH (text, &texts)
            looking |= look_for(text, &scan);
    }
    VEC_EACH (text, &texts) {
        // A text without times is known by the addresses of its opening samples.
        if (text->is_conversion || (text->first.time_us == UNKNOWN && scan.hash && text->opening.hash == scan.hash)) {
            text->candidate->identity = data->identity;
            text->candidate->input.preference = is_better(&heap, text, &scan) ? BEFORE_DATA : AFTER_DATA;
        }
    }
}

// ---- The reader

static const char advice[] = "Run `perf script -i FILE > out.perf` where it was recorded, and give that to tracelode";

static bool sniff(struct probe *probe)
{
    if (!bytes_starts(probe->head, "PERFILE2") && !bytes_starts(probe->head, "2ELIFREP"))
        return false;
    // perf keeps the recording before the last under this name; adding the two would mix runs.
    if (probe->given || !bytes_ends(bytes_of(probe->name), ".old"))
        probe_add_candidate(probe);
    return true;
}

// perf needs a file that is not compressed.
static struct error *check_plain(const struct input_file *input)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, input->file, SOURCE_BINARY);
    if (err || (!source.compression && !file_is_spooled(input->file)))
        return err;
    return error_new("it is a perf.data, which perf reads only as a plain file. %s", advice);
}

static struct error *check_exit(struct worker *worker, int status, struct bytes errors)
{
    struct bytes first_line = BYTES("");
    errors = bytes_trim(errors);
    bytes_split(&errors, '\n', &first_line);
    if (!status)
        return NULL;
    const char *reason =
        heap_format(&worker->heap, "`perf script` ended with status %d: %.*s", status, BYTES_ARG(first_line));
    if (!worker_has_data(worker))
        return error_new("%s. %s", reason, advice);
    worker_notice(worker, NOTICE_input_damaged, 1, UNKNOWN, reason);
    return NULL;
}

static struct error *read_data(const struct input_file *input, const struct read_options *options,
                               struct worker *worker)
{
    CLEANUP(local_file_deinit) struct local_file local = {0};
    CLEANUP(perf_run_deinit) struct perf_run run = {0};
    struct error *err = check_plain(input);
    if (err || (err = local_file_init(&local, input->file)))
        return err;
    if ((err = perf_run_start(&run, &worker->heap, local.path))) {
        struct error *told = error_new("it is a perf.data, which only perf can read (%s). %s", err->message, advice);
        error_destroy(err);
        return told;
    }
    err = perf_read_script(&run.text, (struct line_threads){0}, options->samples.event, worker);
    if (options->progress_bytes)
        atomic_fetch_add(options->progress_bytes, input->file_bytes);
    if (err || !run.text.ended || heap_failed(&worker->heap))
        return err;
    return check_exit(worker, child_wait(&run.child), buffer_bytes(&run.errors));
}

const struct reader perf_data_reader = {
    .format = "perf", .sniff = sniff, .read = read_data, .find_conversions = find_conversions, .chooses_event = true};
