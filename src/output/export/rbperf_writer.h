// Writes rbperf's messages, and its STREAMING files. Texts may hold any bytes; a figure that is not known is 0.
#pragma once

#include "base/outfile.h"
#include "model/samples.h"
#include "read/rbperf/format.h"

struct rbperf_header {
    int trigger; // see struct sample_origin
    int64_t created_s;
    struct bytes host, kernel, version;
    // These go in fields of our own.
    struct bytes event; // what was sampled, such as "cpu" or "wall"
    int64_t period_ns, lost_count;
};

struct rbperf_frame {
    struct bytes path, method;
    int32_t line;
};

struct rbperf_output_sample {
    int64_t time_ns; // of CLOCK_MONOTONIC
    int32_t pid, tid, cpu;
    struct bytes comm;
    bool incomplete;
    const struct rbperf_frame *frames; // from the root to the leaf
    size_t frame_count;
};

// The sink only ever holds whole records, so a writer that is killed leaves a file that can be read.
struct rbperf_stream {
    struct sink *sink;
    int64_t lost_offset; // where in the file the header's lost count is; -1 if it cannot be written again
    int64_t lost_count;
};

// The sink is empty, and stays the caller's.
void rbperf_stream_begin(struct rbperf_stream *stream, struct sink *sink, const struct rbperf_header *header);
// Drains the sink, and returns false once it has failed.
bool rbperf_stream_add(struct rbperf_stream *stream, const struct rbperf_output_sample *sample);
// Writes out all that was added, and sets the header's count of lost samples to this total. In a pipe it cannot be set.
MUST_USE struct error *rbperf_stream_flush(struct rbperf_stream *stream, int64_t lost_count);

// ---- Pieces, for COMPACT files

void rbperf_add_start(struct buffer *out, enum rbperf_storage storage);
// The Profile's fields that come before its samples, and those that come after its strings.
void rbperf_add_header(struct buffer *out, const struct rbperf_header *header);
void rbperf_add_extension(struct buffer *out, const struct rbperf_header *header);
// All of a sample's fields but its frames.
void rbperf_add_sample_head(struct buffer *out, const struct rbperf_output_sample *sample);
