// Encodes rbperf's protobuf messages. In a STREAMING file each has its length in front, and the header's count of lost
// samples has a fixed width, so that it can be overwritten in place.
#include "output/export/rbperf_writer.h"

#include "io/protobuf.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { FIXED64_BYTES = 8 };

void rbperf_add_start(struct buffer *out, enum rbperf_storage storage)
{
    buffer_add_text(out, RBPERF_MAGIC);
    buffer_add_char(out, (char)storage);
    buffer_add_char(out, 0);
}

void rbperf_add_header(struct buffer *out, const struct rbperf_header *header)
{
    pb_add_integer(out, RBPERF_PROFILE_TYPE, header->trigger);
    pb_add_integer(out, RBPERF_PROFILE_CREATED,
                   header->created_s == (int32_t)header->created_s ? header->created_s : 0);
    pb_add_string(out, RBPERF_PROFILE_HOST, header->host);
    pb_add_string(out, RBPERF_PROFILE_KERNEL, header->kernel);
    pb_add_string(out, RBPERF_PROFILE_VERSION, header->version);
}

// The lost count is last.
void rbperf_add_extension(struct buffer *out, const struct rbperf_header *header)
{
    pb_add_integer(out, RBPERF_PROFILE_EXTENSION, RBPERF_EXTENSION_VERSION);
    pb_add_integer(out, RBPERF_PROFILE_PERIOD, header->period_ns);
    pb_add_string(out, RBPERF_PROFILE_EVENT, header->event);
    pb_add_fixed64(out, RBPERF_PROFILE_LOST, (uint64_t)header->lost_count);
}

void rbperf_add_sample_head(struct buffer *out, const struct rbperf_output_sample *sample)
{
    pb_add_integer(out, RBPERF_SAMPLE_TIME, sample->time_ns);
    pb_add_integer(out, RBPERF_SAMPLE_TID, sample->tid);
    pb_add_integer(out, RBPERF_SAMPLE_CPU, sample->cpu);
    pb_add_integer(out, RBPERF_SAMPLE_PID, sample->pid);
    pb_add_string(out, RBPERF_SAMPLE_COMM, sample->comm);
    pb_add_integer(out, RBPERF_SAMPLE_INCOMPLETE, sample->incomplete);
}

static void store_little_endian(char *out, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        out[i] = (char)(value >> 8 * i);
}

static size_t open_record(struct buffer *out)
{
    buffer_repeat(out, "?", RBPERF_LENGTH_BYTES);
    return out->count;
}

static void close_record(struct buffer *out, size_t opened)
{
    if (!heap_failed(out->heap))
        store_little_endian(out->items + opened - RBPERF_LENGTH_BYTES, out->count - opened, RBPERF_LENGTH_BYTES);
}

void rbperf_stream_begin(struct rbperf_stream *stream, struct sink *sink, const struct rbperf_header *header)
{
    struct buffer *out = &sink->text;
    rbperf_add_start(out, RBPERF_STREAMING);
    size_t opened = open_record(out);
    rbperf_add_header(out, header);
    rbperf_add_extension(out, header);
    close_record(out, opened);
    off_t start = fcntl(sink->fd, F_GETFL) & O_APPEND ? -1 : lseek(sink->fd, 0, SEEK_CUR);
    *stream =
        (struct rbperf_stream){sink, start < 0 ? -1 : start + (int64_t)out->count - FIXED64_BYTES, header->lost_count};
}

bool rbperf_stream_add(struct rbperf_stream *stream, const struct rbperf_output_sample *sample)
{
    struct buffer *out = &stream->sink->text;
    size_t record = open_record(out);
    rbperf_add_sample_head(out, sample);
    for (size_t i = 0; i < sample->frame_count; i++) {
        size_t opened = pb_open(out, RBPERF_SAMPLE_FRAME);
        pb_add_string(out, RBPERF_FRAME_PATH, sample->frames[i].path);
        pb_add_string(out, RBPERF_FRAME_METHOD, sample->frames[i].method);
        pb_add_integer(out, RBPERF_FRAME_LINE, sample->frames[i].line);
        pb_close(out, opened);
    }
    close_record(out, record);
    return sink_drain(stream->sink);
}

struct error *rbperf_stream_flush(struct rbperf_stream *stream, int64_t lost_count)
{
    struct error *err = sink_flush(stream->sink);
    if (err || lost_count == stream->lost_count || stream->lost_offset < 0)
        return err;
    char count[FIXED64_BYTES];
    store_little_endian(count, (uint64_t)lost_count, FIXED64_BYTES);
    if (pwrite(stream->sink->fd, count, sizeof count, stream->lost_offset) < 0)
        return error_system(errno, "cannot write to %s", stream->sink->name);
    stream->lost_count = lost_count;
    return NULL;
}
