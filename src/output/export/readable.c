// Every sample as text, a line for each frame from the root down, as `rbperf report --format readable` prints it.
#include "output/profile/gathered.h"
#include "output/style.h"

struct readable {
    struct gathered gathered;
    struct frame_list stack;
    struct buffer text; // of the sample in hand
};

static void describe(struct readable *readable, const struct worker *worker, const struct stack_sample *sample)
{
    const struct gathered *gathered = &readable->gathered;
    const struct sample_thread *thread = &worker->samples.threads.items[sample->thread];
    struct buffer *out = &readable->text;
    out->count = 0;
    if (sample->incomplete)
        buffer_add_text(out, "[warning] this stack is incomplete\n");
    gathered_frames(gathered, sample->stack, &readable->stack);
    VEC_EACH (index, &readable->stack) {
        struct name_parts parts = gathered_name_parts(gathered, &gathered->frames.items[*index]);
        buffer_add_char(out, '[');
        text_add_printable(out, worker_text(worker, thread->name));
        buffer_format(out, "][%lld] ", thread->pid == UNKNOWN ? 0 : (long long)thread->pid);
        text_add_printable(out, parts.file);
        buffer_format(out, ":%d `", gathered->frames.items[*index].line);
        text_add_printable(out, parts.function);
        buffer_add_text(out, "`\n");
    }
    buffer_add_char(out, '\n');
}

static struct error *add(struct export *export, struct worker_context *ctx)
{
    enum { MOST_SAMPLES = 1000000000 }; // a few bytes of input can state more than a disk would hold
    struct readable *readable = export->state;
    const struct samples *samples = &ctx->worker->samples;
    struct error *err =
        gathered_add(&readable->gathered, export, ctx, samples->weighs_periods ? 0 : GATHER_ONLY_COUNTS);
    if (err)
        return err;
    if (samples_taken(samples) > MOST_SAMPLES)
        return error_new("%s: it has over a billion samples, which are too many to list", ctx->worker->file);
    readable->text.heap = export->heap;
    VEC_EACH (sample, &readable->gathered.samples) {
        describe(readable, ctx->worker, sample);
        for (int64_t i = 0; i < (samples->weighs_periods ? 1 : sample->weight) && sink_drain(export->sink); i++)
            buffer_add(&export->sink->text, buffer_bytes(&readable->text));
    }
    return NULL;
}

static struct error *finish(struct export *export)
{
    return gathered_check(&((struct readable *)export->state)->gathered);
}

const struct exporter readable_exporter = {
    .name = "readable", .needs = NEED_SAMPLES, .state_bytes = sizeof(struct readable), .add = add, .finish = finish};
