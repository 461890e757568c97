// rbperf's two kinds of file. Both hold single samples, so a stack of weight n is written n times.
#include "io/protobuf.h"
#include "output/export/merged_stacks.h"
#include "output/export/rbperf_writer.h"
#include "output/style.h"

// A few bytes of input can state more samples than a disk would hold.
enum { MOST_SAMPLES = 1000000000 };

struct rbperf_state {
    struct merged_stacks merged;
    struct frame_list stack;
    VEC(struct rbperf_frame) frames, sample_frames; // all, by index; and those of the sample in hand
    struct rbperf_stream stream;

    // For COMPACT.
    struct strpool strings;     // a key is an id plus 1, as rbperf counts from 1
    struct buffer keyed_frames; // each frame as a field
    VEC(size_t) keyed_ends;
    struct buffer message;
};

static struct rbperf_header header_of(const struct merged_stacks *merged)
{
    const struct sample_origin *origin = &merged->origin;
    return (struct rbperf_header){(int)origin->trigger,
                                  origin->created_s,
                                  merged_stacks_text(merged, origin->host),
                                  merged_stacks_text(merged, origin->kernel),
                                  merged_stacks_text(merged, origin->recorder_version),
                                  merged_stacks_text(merged, origin->event),
                                  origin->period_ns,
                                  origin->lost_count};
}

static struct error *merge_worker(struct export *export, struct worker_context *ctx)
{
    struct rbperf_state *rbperf = export->state;
    struct merged_stacks *merged = &rbperf->merged;
    struct error *err = merged_stacks_add(merged, export, ctx, STACKS_ONLY_COUNTS);
    if (!err && ctx->worker->samples.whole > MOST_SAMPLES)
        return error_new("%s: it has over a billion samples, which rbperf would store one by one. Use pprof or folded, "
                         "which store their sums",
                         ctx->worker->file);
    for (size_t i = rbperf->frames.count; !err && i < merged->frames.count; i++) {
        struct name_parts parts = merged_stacks_name_parts(merged, &merged->frames.items[i]);
        if (!vec_push(export->heap, &rbperf->frames,
                      (struct rbperf_frame){parts.file, parts.function, merged->frames.items[i].line}))
            err = error_no_memory();
    }
    return err;
}

static int32_t id_or_zero(int64_t id) { return id == (int32_t)id ? (int32_t)id : 0; }

// Leaves the indexes of its frames in `stack`.
static struct rbperf_output_sample sample_of(struct rbperf_state *rbperf, const struct worker *worker,
                                             const struct stack_sample *sample)
{
    const struct merged_stacks *merged = &rbperf->merged;
    const struct sample_thread *thread = &worker->samples.threads.items[sample->thread];
    merged_stacks_frames(merged, sample->stack, &rbperf->stack);
    if (rbperf->stack.count == 1 &&
        bytes_is(merged_stacks_text(merged, merged_stacks_leaf(merged, sample->stack)->name), NO_STACK_NAME))
        rbperf->stack.count = 0;
    return (struct rbperf_output_sample){.time_ns = sample->time_ns == UNKNOWN ? 0 : sample->time_ns,
                                         .pid = id_or_zero(thread->pid),
                                         .tid = id_or_zero(thread->tid),
                                         .cpu = sample->cpu == -1 ? 0 : sample->cpu,
                                         .comm = worker_text(worker, thread->name),
                                         .incomplete = sample->incomplete};
}

// ---- STREAMING

static struct error *add_streaming(struct export *export, struct worker_context *ctx)
{
    struct rbperf_state *rbperf = export->state;
    struct error *err = merge_worker(export, ctx);
    if (err)
        return err;
    struct rbperf_header header = header_of(&rbperf->merged);
    if (!export->added_count)
        rbperf_stream_begin(&rbperf->stream, export->sink, &header);
    VEC_EACH (each, &rbperf->merged.samples) {
        struct rbperf_output_sample sample = sample_of(rbperf, ctx->worker, each);
        rbperf->sample_frames.count = 0;
        VEC_EACH (frame, &rbperf->stack)
            vec_push(export->heap, &rbperf->sample_frames, rbperf->frames.items[*frame]);
        sample.frames = rbperf->sample_frames.items;
        sample.frame_count = rbperf->sample_frames.count;
        for (int64_t i = 0; i < each->weight && rbperf_stream_add(&rbperf->stream, &sample); i++)
            continue;
    }
    return rbperf_stream_flush(&rbperf->stream, header.lost_count);
}

const struct exporter rbperf_streaming_exporter = {.name = "rbperf-streaming",
                                                   .needs = NEED_SAMPLES,
                                                   .binary = true,
                                                   .state_bytes = sizeof(struct rbperf_state),
                                                   .add = add_streaming};

// ---- COMPACT

static void key_new_frames(struct rbperf_state *rbperf, struct heap *heap)
{
    struct buffer *out = &rbperf->keyed_frames;
    rbperf->strings.heap = out->heap = rbperf->message.heap = heap;
    for (size_t i = rbperf->keyed_ends.count; i < rbperf->frames.count; i++) {
        const struct rbperf_frame *frame = &rbperf->frames.items[i];
        size_t opened = pb_open(out, RBPERF_SAMPLE_KEYED_FRAME);
        pb_add_integer(out, RBPERF_FRAME_PATH, strpool_intern(&rbperf->strings, frame->path) + 1);
        pb_add_integer(out, RBPERF_FRAME_METHOD, strpool_intern(&rbperf->strings, frame->method) + 1);
        pb_add_integer(out, RBPERF_FRAME_LINE, frame->line);
        pb_close(out, opened);
        vec_push(heap, &rbperf->keyed_ends, out->count);
    }
}

static struct error *add_compact(struct export *export, struct worker_context *ctx)
{
    struct rbperf_state *rbperf = export->state;
    struct buffer *out = &export->sink->text, *message = &rbperf->message;
    struct error *err = merge_worker(export, ctx);
    key_new_frames(rbperf, export->heap);
    if (err || heap_failed(export->heap))
        return err;
    if (!export->added_count) {
        struct rbperf_header header = header_of(&rbperf->merged);
        rbperf_add_start(out, RBPERF_COMPACT);
        rbperf_add_header(out, &header);
    }
    VEC_EACH (each, &rbperf->merged.samples) {
        struct rbperf_output_sample sample = sample_of(rbperf, ctx->worker, each);
        message->count = 0;
        rbperf_add_sample_head(message, &sample);
        VEC_EACH (frame, &rbperf->stack) {
            size_t start = *frame ? rbperf->keyed_ends.items[*frame - 1] : 0;
            buffer_add(message,
                       (struct bytes){rbperf->keyed_frames.items + start, rbperf->keyed_ends.items[*frame] - start});
        }
        for (int64_t i = 0; i < each->weight && sink_drain(export->sink); i++)
            pb_add_bytes(out, RBPERF_PROFILE_SAMPLE, buffer_bytes(message));
    }
    return NULL;
}

static struct error *finish_compact(struct export *export)
{
    const struct rbperf_state *rbperf = export->state;
    struct buffer *out = &export->sink->text;
    for (uint32_t id = 0; id < strpool_size(&rbperf->strings) && sink_drain(export->sink); id++) {
        size_t opened = pb_open(out, RBPERF_PROFILE_STRING);
        pb_add_integer(out, RBPERF_STRING_KEY, id + 1);
        pb_add_string(out, RBPERF_STRING_TEXT, strpool_get(&rbperf->strings, id));
        pb_close(out, opened);
    }
    struct rbperf_header header = header_of(&rbperf->merged);
    rbperf_add_extension(out, &header);
    return NULL;
}

const struct exporter rbperf_exporter = {.name = "rbperf",
                                         .suffix = ".data",
                                         .needs = NEED_SAMPLES,
                                         .binary = true,
                                         .state_bytes = sizeof(struct rbperf_state),
                                         .add = add_compact,
                                         .finish = finish_compact};
