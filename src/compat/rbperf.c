// `compat rbperf`: that tool's command lines, and the text of its `report --format readable`.
#include "cli/shared/recorder.h"
#include "output/export/merged_stacks.h"
#include "output/style.h"

#include <time.h>

// ---- The command

static const struct option pid_option = {"pid", 'p', "PID...", "The processes.", true};
static const struct option period_option = {"period", 0, "NS", "For cpu: between samples. Default: 1000000.", false};
static const struct option tracepoint_option = {"tracepoint", 0, "NAME", "For event: such as syscalls:sys_enter_write.",
                                                false};
static const struct option usdt_option = {"usdt", 0, "NAME", "For event: such as raise.", false};
static const struct option uprobe_option = {"uprobe", 0, "LIB:SYMBOL", "For event: such as c:malloc.", false};
static const struct option programs_option = {"bpf-progs", 'b', "N", "Ignored: Ruby stacks have no limit on depth.",
                                              false};
static const struct option pages_option = {"page-count", 0, "N", "Ignored.", false};
static const struct option_group record_options = {
    "record", (const struct option *const[]){&pid_option, &period_option, &tracepoint_option, &usdt_option,
                                             &uprobe_option, &programs_option, &pages_option, NULL}};

static const struct option input_option = {"input", 0, "FILE", "The profile.", false};
static const struct option output_option = {"output", 0, "FILE", "Where to write.", false};
static const struct option format_option = {"format", 0, "FORMAT", "folded, flamegraph or readable.", false};
static const struct option_group report_options = {
    "report", (const struct option *const[]){&input_option, &output_option, &format_option, NULL}};

// Any other tracepoint fires inside the kernel, where a thread cannot be held without eBPF.
static struct error *read_tracepoint(const char *name, struct sampler_config *sampling)
{
    static const char *const prefixes[] = {"syscalls:sys_enter_", "syscalls:sys_exit_"};
    sampling->trigger = ON_SYSCALL;
    if (strcmp(name, "raw_syscalls:sys_enter") == 0 || strcmp(name, "raw_syscalls:sys_exit") == 0)
        sampling->event = "all";
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (bytes_starts(bytes_of(name), prefixes[i]))
            sampling->event = name + strlen(prefixes[i]);
    return sampling->event ? NULL
                           : error_usage("the tracepoint '%s' is not supported; those of system calls are, such as "
                                         "syscalls:sys_enter_write",
                                         name);
}

static struct error *read_kind(const struct call *call, const char *kind, struct sampler_config *sampling)
{
    const char *tracepoint = call_value(call, &tracepoint_option), *usdt = call_value(call, &usdt_option);
    const char *uprobe = call_value(call, &uprobe_option);
    int event_count = !!tracepoint + !!usdt + !!uprobe;
    sampling->period_ns = 1000000;
    if (strcmp(kind, "cpu") == 0 && !event_count)
        return call_integer(call, &period_option, 10000, 60000000000, &sampling->period_ns);
    if (strcmp(kind, "event") != 0 || event_count != 1)
        return error_usage("rbperf record needs `cpu`, or `event` with one of --tracepoint, --usdt and --uprobe");
    if (tracepoint)
        return read_tracepoint(tracepoint, sampling);
    sampling->trigger = usdt ? ON_USDT : ON_UPROBE;
    sampling->event = usdt ? usdt : uprobe;
    return NULL;
}

static struct error *record(struct call *call)
{
    struct recording recording = {0};
    struct texts lists = call_values(call, &pid_option), words = call->operands;
    struct error *err = lists.count ? NULL : error_usage("rbperf record needs --pid");
    err = err ? err : read_kind(call, words.items[words.count - 1], &recording.sampling);
    for (size_t i = 0; i < lists.count && !err; i++)
        err = recorder_add_pids(call->heap, lists.items[i], &recording.sampling);
    for (size_t i = 1; i + 1 < words.count && !err; i++) // --pid takes all the words up to the kind
        err = recorder_add_pids(call->heap, words.items[i], &recording.sampling);
    char path[64];
    strftime(path, sizeof path, "rbperf-%Y-%m-%dT%H:%M:%S.data", localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    recording.path = path;
    if (err || (err = record_and_report(call, recording, "rbperf", false))) // its `report` opens only compact files
        return err;
    buffer_format(&call->console->out.text, "Profile written to %s\n", path);
    return NULL;
}

static struct error *report(struct call *call)
{
    static const char *const formats[] = {"folded", "flamegraph", "readable"};
    const char *input = call_value(call, &input_option), *output = call_value(call, &output_option);
    int format = -1;
    struct error *err = call_choice(call, &format_option, (struct texts){formats, COUNT_OF(formats)}, &format);
    if (!err && (!input || !output || format < 0 || call->operands.count > 1))
        return error_usage("rbperf report takes --input, --output and --format, and needs all three");
    if (err || (err = run_command_line(
                    call->heap, call->console,
                    (const char *[]){"export", "--format", formats[format], "--output", output, "--", input, NULL})))
        return err;
    if (strcmp(output, "-") != 0)
        buffer_format(&call->console->out.text, "Saved output to %s\n", output);
    return NULL;
}

static struct error *run(struct call *call)
{
    static const char *const actions[] = {"record", "report"};
    const char *action = call->operands.items[0];
    if (strcmp(action, "record") == 0)
        return record(call);
    if (strcmp(action, "report") == 0)
        return report(call);
    return error_unknown(call->heap, "rbperf command", bytes_of(action), (struct texts){actions, COUNT_OF(actions)});
}

const struct command rbperf_command = {
    .name = "compat rbperf",
    .operands = "record --pid PID... (cpu | event) | report",
    .purpose = "Records and reports as rbperf did, without root.",
    .groups = {&record_options, &report_options},
    .examples = {{"tracelode compat rbperf record --pid 812 cpu", "Samples until Ctrl-C, to rbperf-DATE.data."},
                 {"tracelode compat rbperf report --input rbperf.data --output out.svg --format flamegraph",
                  "Draws it."}},
    .least_operands = 1,
    .run = run,
};

// ---- The export format `readable`: every sample, with a line for each frame from the root down

struct readable_state {
    struct merged_stacks merged;
    struct frame_list stack;
    struct buffer text; // of the sample in hand
};

static void describe_sample(struct readable_state *readable, const struct worker *worker,
                            const struct stack_sample *sample)
{
    const struct merged_stacks *merged = &readable->merged;
    const struct sample_thread *thread = &worker->samples.threads.items[sample->thread];
    struct buffer *out = &readable->text;
    out->count = 0;
    if (sample->incomplete)
        buffer_add_text(out, "[warning] this stack is incomplete\n");
    merged_stacks_frames(merged, sample->stack, &readable->stack);
    VEC_EACH (index, &readable->stack) {
        struct name_parts parts = merged_stacks_name_parts(merged, &merged->frames.items[*index]);
        buffer_add_char(out, '[');
        text_add_printable(out, worker_text(worker, thread->name));
        buffer_format(out, "][%lld] ", thread->pid == UNKNOWN ? 0 : (long long)thread->pid);
        text_add_printable(out, parts.file);
        buffer_format(out, ":%d `", merged->frames.items[*index].line);
        text_add_printable(out, parts.function);
        buffer_add_text(out, "`\n");
    }
    buffer_add_char(out, '\n');
}

static struct error *add_readable(struct export *export, struct worker_context *ctx)
{
    enum { MOST_SAMPLES = 1000000000 }; // a few bytes of input can state more than a disk would hold
    struct readable_state *readable = export->state;
    const struct samples *samples = &ctx->worker->samples;
    struct error *err =
        merged_stacks_add(&readable->merged, export, ctx, samples->weighs_periods ? 0 : STACKS_ONLY_COUNTS);
    if (err)
        return err;
    if (samples_taken(samples) > MOST_SAMPLES)
        return error_new("%s: it has over a billion samples, which are too many to list", ctx->worker->file);
    readable->text.heap = export->heap;
    VEC_EACH (sample, &readable->merged.samples) {
        describe_sample(readable, ctx->worker, sample);
        for (int64_t i = 0; i < (samples->weighs_periods ? 1 : sample->weight) && sink_drain(export->sink); i++)
            buffer_add(&export->sink->text, buffer_bytes(&readable->text));
    }
    return NULL;
}

static struct error *finish_readable(struct export *export)
{
    return merged_stacks_check(&((struct readable_state *)export->state)->merged);
}

const struct exporter readable_exporter = {.name = "readable",
                                           .needs = NEED_SAMPLES,
                                           .state_bytes = sizeof(struct readable_state),
                                           .add = add_readable,
                                           .finish = finish_readable};
