// Listens to the sampler, appends each stack to the file, and flushes it four times a second.
#include "record/record.h"

#include "base/machine.h"
#include "base/outfile.h"
#include "output/export/rbperf_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FLUSH_NS 250000000

struct record_writer {
    struct recording *recording;
    struct heap heap;
    struct outfile file;
    struct rbperf_stream stream;
    VEC(struct rbperf_frame) frames;
    int64_t flushed_ns;
};

static struct rbperf_header header_for(const struct sampler_config *config)
{
    static const int triggers[] = {
        [ON_SYSCALL] = TRIGGER_TRACEPOINT, [ON_USDT] = TRIGGER_USDT, [ON_UPROBE] = TRIGGER_UPROBE};
    struct rbperf_header header = {triggers[config->trigger], time(NULL)};
    if (trigger_is_event(config->trigger)) {
        header.event = bytes_of(config->event);
    } else {
        header.event = bytes_of(config->trigger == ON_CPU ? "cpu" : "wall");
        header.period_ns = config->period_ns ? config->period_ns : 1000000000 / DEFAULT_RATE_HZ;
    }
    return header;
}

// The file takes its name only now, so that a mistyped command does not cost the last recording. Then it grows in
// place.
static struct error *begin(void *context)
{
    struct record_writer *writer = context;
    struct recording *recording = writer->recording;
    struct outfile *file = &writer->file;
    struct rbperf_header header = header_for(&recording->sampling);
    struct utsname system;
    header.kernel = bytes_of(uname(&system) == 0 ? system.release : "");
    rbperf_stream_begin(&writer->stream, &file->sink, &header);
    if (file->path) {
        int fd = fcntl(file->sink.fd, F_DUPFD_CLOEXEC, 0);
        struct error *err = fd < 0 ? error_system(errno, "cannot write to %s", recording->path) : outfile_commit(file);
        if (err) {
            close(fd);
            return err;
        }
        file->sink.fd = fd;
        file->is_open = true;
    }
    recording->has_file = true;
    if (recording->begun)
        recording->begun(recording->context);
    return NULL;
}

static void add_stack(void *context, const struct live_stack *stack)
{
    struct record_writer *writer = context;
    if (!vec_extend(&writer->heap, &writer->frames, stack->frame_count))
        return;
    for (size_t i = 0; i < stack->frame_count; i++)
        writer->frames.items[i] =
            (struct rbperf_frame){stack->frames[i].path, stack->frames[i].method, stack->frames[i].line};
    rbperf_stream_add(&writer->stream,
                      &(struct rbperf_output_sample){stack->time_ns, stack->pid, stack->tid,
                                                     stack->cpu < 0 ? 0 : stack->cpu, bytes_of(stack->thread_name),
                                                     stack->incomplete, writer->frames.items, stack->frame_count});
}

static struct error *flush(struct record_writer *writer, const struct sample_counts *counts)
{
    writer->flushed_ns = machine_now_ns();
    return heap_failed(&writer->heap) ? error_no_memory() : rbperf_stream_flush(&writer->stream, counts->lost);
}

static struct error *pulse(void *context, const struct sample_counts *counts)
{
    struct record_writer *writer = context;
    return machine_now_ns() - writer->flushed_ns < FLUSH_NS ? NULL : flush(writer, counts);
}

static void warn(void *context, const char *message)
{
    const struct recording *recording = ((struct record_writer *)context)->recording;
    if (recording->warn)
        recording->warn(recording->context, message);
}

struct error *record_to_file(struct recording *recording)
{
    struct record_writer writer = {recording};
    struct error *err = sampler_check(&recording->sampling);
    err = err ? err : outfile_open(&writer.file, recording->path);
    if (!err)
        err = sampler_run(&recording->sampling, recording->launch,
                          (struct stack_listener){&writer, begin, add_stack, pulse, warn}, &recording->counts);
    struct error *unwritten = recording->has_file ? flush(&writer, &recording->counts) : NULL;
    if (err)
        error_destroy(unwritten);
    outfile_deinit(&writer.file);
    heap_deinit(&writer.heap);
    return err ? err : unwritten;
}
