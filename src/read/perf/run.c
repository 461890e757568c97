#include "read/perf/run.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define MOST_COMPLAINT_BYTES (4 * KIB)

// perf's output as a stream. What it complains of meanwhile is gathered, so that it never waits for us to read that.
struct perf_output {
    struct byte_stream stream;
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

static size_t read_output(struct byte_stream *stream, char *out, size_t size)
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

struct error *perf_run_start(struct perf_run *run, struct heap *heap, const char *path)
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
    run->complaints.heap = heap;
    window_init(&run->text, heap);
    struct perf_output *output = source_init_with(&run->text.source, sizeof *output, read_output);
    if (!output)
        return error_no_memory();
    output->child = &run->child;
    output->complaints = &run->complaints;
    return NULL;
}

void perf_run_deinit(struct perf_run *run)
{
    window_deinit(&run->text);
    if (run->complaints.heap)
        buffer_deinit(&run->complaints);
    child_deinit(&run->child);
}
