// A perf.data, which holds addresses rather than names. The user's own `perf script` knows how to look them up.
#include "base/child.h"
#include "read/perf/script.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define MOST_COMPLAINT_BYTES (4 * KIB)

static const char advice[] = "Run `perf script -i FILE > out.perf` where it was recorded, and give that to tracelode";

static bool sniff(struct probe *probe)
{
    if (!bytes_starts(probe->head, "PERFILE2") && !bytes_starts(probe->head, "2ELIFREP"))
        return false;
    // perf keeps the recording before the last under this name; adding the two would mix runs.
    if (probe->given || !bytes_ends(bytes_of(probe->name), ".old"))
        probe_offer(probe);
    return true;
}

// perf's output as a stream. What it complains of meanwhile is gathered, so that it never waits for us to read that.
struct perf_output {
    struct stream stream;
    struct child *child;
    struct buffer *complaints;
    bool complaints_ended;
};

static void gather_complaints(struct perf_output *output)
{
    char text[KIB];
    ssize_t count = read(output->child->pipes[2], text, sizeof text);
    output->complaints_ended = !count || (count < 0 && errno != EINTR && errno != EAGAIN);
    if (count > 0 && output->complaints->count < MOST_COMPLAINT_BYTES)
        buffer_add(output->complaints, (struct bytes){text, (size_t)count});
}

static size_t read_output(struct stream *stream, char *out, size_t size)
{
    struct perf_output *output = (struct perf_output *)stream;
    size_t done = 0;
    while (done < size) {
        struct pollfd pipes[] = {{output->child->pipes[1], POLLIN, 0},
                                 {output->complaints_ended ? -1 : output->child->pipes[2], POLLIN, 0}};
        if (poll(pipes, COUNT_OF(pipes), -1) < 0 && errno != EINTR)
            break;
        if (pipes[1].revents) {
            gather_complaints(output);
        } else if (pipes[0].revents) {
            ssize_t count = read(pipes[0].fd, out + done, size - done);
            if (!count || (count < 0 && errno != EINTR && errno != EAGAIN))
                break;
            done += count > 0 ? (size_t)count : 0;
        }
    }
    return done;
}

// perf reads neither gzip nor a descriptor of ours.
static struct error *check_plain(const struct input *input)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, input->file, SOURCE_BINARY);
    if (err || (!source.compression && !input->file.spool_fd))
        return err;
    return error_new("it is a perf.data, which perf reads only as a plain file. %s", advice);
}

static struct error *verdict(struct worker *worker, int status, struct bytes complaints)
{
    struct bytes first_line = BYTES("");
    complaints = bytes_trim(complaints);
    bytes_split(&complaints, '\n', &first_line);
    if (!status)
        return NULL;
    const char *reason =
        heap_format(&worker->heap, "`perf script` ended with status %d: %.*s", status, BYTES_ARG(first_line));
    if (!worker_has_data(worker))
        return error_new("%s. %s", reason, advice);
    worker_notice(worker, NOTICE_input_damaged, 1, UNKNOWN, reason);
    return NULL;
}

static struct error *read_data(const struct input *input, const struct read_options *options, struct worker *worker)
{
    const char *path = input->file.path;
    const char *argv[] = {"perf",
                          "script",
                          "-F",
                          "+pid",
                          "--show-lost-events",
                          "-i",
                          heap_format(&worker->heap, "%s%s", path[0] == '-' ? "./" : "", path),
                          NULL};
    CLEANUP(child_deinit) struct child child = {0};
    struct error *err = check_plain(input);
    if (err)
        return err;
    // Without DEBUGINFOD_URLS, perf asks no server for symbols.
    struct child_plan plan = {.argv = argv,
                              .environment = (const char *const[]){"DEBUGINFOD_URLS", NULL},
                              .streams = {CHILD_NULL, CHILD_PIPE, CHILD_PIPE}};
    if ((err = child_start(&child, &plan))) {
        struct error *told = error_new("it is a perf.data, which takes perf to read (%s). %s", err->message, advice);
        error_destroy(err);
        return told;
    }
    CLEANUP(buffer_deinit) struct buffer complaints = {.heap = &worker->heap};
    CLEANUP(window_deinit) struct window window;
    window_init(&window, &worker->heap);
    struct perf_output *output = source_push(&window.source, sizeof *output, read_output);
    if (!output)
        return error_no_memory();
    output->child = &child;
    output->complaints = &complaints;
    perf_read_script(&window, worker);
    if (options->progress_bytes)
        atomic_fetch_add(options->progress_bytes, input->file_bytes);
    if (!window.ended || heap_failed(&worker->heap))
        return NULL;
    return verdict(worker, child_wait(&child), buffer_bytes(&complaints));
}

const struct reader perf_data_reader = {.format = "perf", .sniff = sniff, .read = read_data};
