// The `snapshot` command: it prints the stack of each thread of a live process, once.
#include "cli/shared/recorder.h"

static const char *state_word(char state)
{
    static const char *const words[] = {"Rrunning", "Ssleeping", "Dwaiting for I/O", "Tstopped",
                                        "tstopped by a tracer"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i][0] == state)
            return words[i] + 1;
    return "idle";
}

static void add_thread(void *context, const struct live_stack *stack)
{
    struct console *console = context;
    struct buffer *out = &console->out.text;
    buffer_repeat(out, "\n", out->count > 0);
    style_ink(console->style, INK_BOLD, out);
    buffer_format(out, "Process %d, thread", stack->pid);
    if (stack->tid) {
        buffer_format(out, " %d \"", stack->tid);
        text_add_printable(out, bytes_of(stack->thread_name));
        buffer_add_char(out, '"');
    }
    buffer_format(out, ": %s", state_word(stack->state));
    style_ink(console->style, INK_PLAIN, out);
    buffer_add_char(out, '\n');
    for (size_t i = stack->frame_count; i-- > 0;) {
        const struct live_frame *frame = &stack->frames[i];
        buffer_add_text(out, "  ");
        text_add_printable(out, frame->method);
        style_ink(console->style, INK_DIM, out);
        buffer_repeat(out, " - ", frame->path.size > 0);
        text_add_printable(out, frame->path);
        if (frame->line)
            buffer_format(out, ":%d", frame->line);
        style_ink(console->style, INK_PLAIN, out);
        buffer_add_char(out, '\n');
    }
}

static void warn(void *console, const char *message) { console_warn(console, "%s", message); }

static struct error *run(struct call *call)
{
    struct sampler_config config = {0};
    struct error *err = recorder_read_options(call, &config);
    if (!err && (!config.pid_count || call->operands.count))
        return error_usage("snapshot needs --pid PID, and nothing after it; see `tracelode help snapshot`");
    config.trigger = ON_REQUEST;
    struct sample_counts counts = {0};
    struct stack_listener listener = {call->console, .stack = add_thread, .warn = warn};
    if (err || (err = sampler_run(&config, NULL, listener, &counts)))
        return err;
    if (counts.taken && counts.lost)
        console_warn(call->console, "%lld of the threads could not be read; try again", (long long)counts.lost);
    return counts.taken ? NULL : error_new("no thread's stack could be read");
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "--pid LIST",
    .purpose = "Prints the stack of every thread of a Ruby or native process, once.",
    .about = "The innermost frame comes first.",
    .groups = {&process_options, &naming_options},
    .examples = {{"tracelode snapshot -p 812 --children", "Where a server that hangs is waiting."},
                 {"tracelode snapshot -p 812 --native", "The same inside the interpreter and its C extensions."}},
    .run = run,
};
