// speedscope's JSON: a sampled profile for each thread, in the order of the samples. The frames come last.
#include "base/sort.h"
#include "io/json/quote.h"
#include "output/export/merged_stacks.h"

#define OPENING "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"profiles\":[\n"

struct speedscope_state {
    struct merged_stacks merged;
    struct frame_list frames;
    size_t profile_count;
};

static bool thread_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct stack_sample *)a)->thread < ((const struct stack_sample *)b)->thread;
}

// Such as "rank0 io worker 311/314".
static void add_profile_name(const struct export *export, struct worker_context *ctx, uint32_t index)
{
    const struct samples *samples = &ctx->worker->samples;
    CLEANUP(buffer_deinit) struct buffer name = {.heap = ctx->heap};
    struct sample_thread thread =
        samples->weights.count ? samples->threads.items[index] : (struct sample_thread){.pid = UNKNOWN, .tid = UNKNOWN};
    if (export->many_workers || !thread.name)
        buffer_format(&name, "%s%s", ctx->identity.worker, thread.name ? " " : "");
    buffer_add(&name, worker_text(ctx->worker, thread.name));
    if (thread.pid != UNKNOWN)
        buffer_format(&name, " %lld", (long long)thread.pid);
    if (thread.tid != UNKNOWN)
        buffer_format(&name, "%c%lld", thread.pid == UNKNOWN ? ' ' : '/', (long long)thread.tid);
    add_json_string(&export->sink->text, buffer_bytes(&name));
}

// Joins consecutive samples that have the same stack, and returns how many samples are left.
static size_t join_equals(struct stack_sample *samples, size_t count)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (samples[i].stack == samples[kept - 1].stack)
            accumulate(&samples[kept - 1].weight, samples[i].weight);
        else
            samples[kept++] = samples[i];
    }
    return kept;
}

static void add_profile(struct export *export, struct worker_context *ctx, const struct stack_sample *samples,
                        size_t count)
{
    static const char *const units[] = {"none", "none", "nanoseconds", "bytes"};
    struct speedscope_state *speedscope = export->state;
    struct buffer *out = &export->sink->text;
    buffer_add_text(out, speedscope->profile_count++ ? ",\n" : OPENING);
    buffer_format(out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", units[speedscope->merged.unit]);
    add_profile_name(export, ctx, samples->thread);
    buffer_add_text(out, ",\"samples\":[");
    for (size_t i = 0; i < count && sink_drain(export->sink); i++) {
        merged_stacks_frames(&speedscope->merged, samples[i].stack, &speedscope->frames);
        buffer_add_text(out, i ? ",[" : "[");
        VEC_EACH (frame, &speedscope->frames) {
            buffer_repeat(out, ",", frame != speedscope->frames.items);
            buffer_add_integer(out, *frame);
        }
        buffer_add_char(out, ']');
    }
    buffer_add_text(out, "],\"weights\":[");
    int64_t whole = 0;
    for (size_t i = 0; i < count && sink_drain(export->sink); i++) {
        buffer_repeat(out, ",", i > 0);
        buffer_add_integer(out, samples[i].weight);
        accumulate(&whole, samples[i].weight);
    }
    buffer_format(out, "],\"startValue\":0,\"endValue\":%lld}", (long long)whole);
}

static struct error *add(struct export *export, struct worker_context *ctx)
{
    struct merged_stacks *merged = &((struct speedscope_state *)export->state)->merged;
    struct error *err = merged_stacks_add(merged, export, ctx, 0);
    if (err)
        return err;
    vec_sort(export->heap, &merged->samples, thread_before, NULL);
    struct stack_sample *samples = merged->samples.items;
    for (size_t start = 0, end = 0; start < merged->samples.count; start = end) {
        while (end < merged->samples.count && samples[end].thread == samples[start].thread)
            end++;
        add_profile(export, ctx, samples + start, join_equals(samples + start, end - start));
    }
    return NULL;
}

static struct error *finish(struct export *export)
{
    const struct merged_stacks *merged = &((struct speedscope_state *)export->state)->merged;
    struct buffer *out = &export->sink->text;
    if (!merged->weights.count)
        return merged_stacks_check(merged);
    buffer_add_text(out, "\n],\"shared\":{\"frames\":[");
    VEC_EACH (frame, &merged->frames) {
        struct name_parts parts = merged_stacks_name_parts(merged, frame);
        buffer_add_text(out, frame == merged->frames.items ? "\n{\"name\":" : ",\n{\"name\":");
        add_json_string(out, parts.function.size ? parts.function : BYTES(UNKNOWN_NAME));
        if (parts.file.size) {
            buffer_add_text(out, ",\"file\":");
            add_json_string(out, parts.file);
        }
        if (frame->line > 0)
            buffer_format(out, ",\"line\":%d", frame->line);
        buffer_add_char(out, '}');
        sink_drain(export->sink);
    }
    buffer_add_text(out, "\n]},\"exporter\":\"tracelode\",\"name\":");
    add_json_string(out, bytes_of(export->title));
    buffer_add_text(out, "}\n");
    return NULL;
}

const struct exporter speedscope_exporter = {.name = "speedscope",
                                             .suffix = ".speedscope.json",
                                             .needs = NEED_SAMPLES,
                                             .state_bytes = sizeof(struct speedscope_state),
                                             .mark = OPENING,
                                             .add = add,
                                             .finish = finish};
