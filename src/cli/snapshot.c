// The `snapshot` command: it prints the stack of each thread of live processes, once, and says where ranks differ.
#include "cli/shared/recorder.h"
#include "record/thread_groups.h"

static const char *state_word(char state)
{
    static const char *const words[] = {"Rrunning", "Ssleeping", "Dwaiting for I/O", "Tstopped",
                                        "tstopped by a tracer"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i][0] == state)
            return words[i] + 1;
    return "idle";
}

static void add_heading(const struct live_stack *stack, struct style style, struct buffer *out)
{
    style_ink(style, INK_BOLD, out);
    buffer_format(out, "Process %d", stack->pid);
    if (stack->rank.certainty)
        buffer_format(out, " (%srank %d)", stack->rank.is_inherited ? "child of " : "", stack->rank.number);
    buffer_add_text(out, ", thread");
    if (stack->tid) {
        buffer_format(out, " %d \"", stack->tid);
        text_add_printable(out, bytes_of(stack->thread_name));
        buffer_add_char(out, '"');
    }
    buffer_format(out, ": %s%s", stack->gil == GIL_AWAITED ? "waiting for the GIL" : state_word(stack->state),
                  stack->gil == GIL_HELD ? ", holds the GIL" : "");
    style_ink(style, INK_PLAIN, out);
    buffer_add_char(out, '\n');
}

static void add_frame(const struct live_frame *frame, struct style style, struct buffer *out)
{
    text_add_printable(out, frame->method);
    style_ink(style, INK_DIM, out);
    buffer_repeat(out, " - ", frame->path.size > 0);
    text_add_printable(out, frame->path);
    if (frame->line)
        buffer_format(out, ":%d", frame->line);
    style_ink(style, INK_PLAIN, out);
}

// "Rank 2" or "Ranks 0-1, 3", for the group that begins at the thread.
static void add_ranks(const struct grouped_thread *first, struct buffer *out)
{
    buffer_add_text(out, first->group_size > 1 ? "Ranks " : "Rank ");
    for (size_t i = 0, end; i < first->group_size; i = end) {
        for (end = i + 1;
             end < first->group_size && first[end].stack.rank.number - 1 == first[end - 1].stack.rank.number;)
            end++;
        buffer_format(out, i ? ", %d" : "%d", first[i].stack.rank.number);
        if (end > i + 1)
            buffer_format(out, "-%d", first[end - 1].stack.rank.number);
    }
}

static size_t count_shared_frames(const struct live_stack *a, const struct live_stack *b)
{
    size_t count = 0;
    while (count < a->frame_count && count < b->frame_count && a->frames[count].line == b->frames[count].line &&
           bytes_equal(a->frames[count].method, b->frames[count].method) &&
           bytes_equal(a->frames[count].path, b->frames[count].path))
        count++;
    return count;
}

// A line for each place that ranks are in: the innermost frame, and the one at which they part from the others.
static void add_places(const struct thread_groups *groups, struct style style, struct buffer *out)
{
    const struct grouped_thread *threads = groups->threads.items;
    size_t rank_count = 0, place_count = 0;
    for (; rank_count < groups->threads.count && threads[rank_count].leads_rank; place_count++)
        rank_count += threads[rank_count].group_size;
    if (rank_count < 2)
        return;
    if (place_count == 1)
        buffer_format(out, "All %zu ranks are in the same place.\n", rank_count);
    else
        buffer_format(out, "The %zu ranks are in %zu places, the rarest first.\n", rank_count, place_count);
    for (size_t i = 0; i < rank_count; i += threads[i].group_size) {
        const struct live_stack *stack = &threads[i].stack;
        size_t other = i + threads[i].group_size < rank_count ? rank_count - 1 : 0;
        size_t shared = count_shared_frames(stack, &threads[other].stack);
        buffer_add_text(out, "  ");
        add_ranks(&threads[i], out);
        if (stack->frame_count) {
            buffer_add_text(out, ": ");
            add_frame(&stack->frames[stack->frame_count - 1], style, out);
        }
        if (shared + 1 < stack->frame_count) {
            buffer_add_text(out, "\n    from ");
            add_frame(&stack->frames[shared], style, out);
        }
        buffer_add_char(out, '\n');
    }
}

static void add_groups(const struct thread_groups *groups, struct style style, struct buffer *out)
{
    for (size_t first = 0; first < groups->threads.count; first += groups->threads.items[first].group_size) {
        const struct grouped_thread *group = &groups->threads.items[first];
        buffer_repeat(out, "\n", out->count > 0);
        for (size_t i = 0; i < group->group_size; i++)
            add_heading(&group[i].stack, style, out);
        for (size_t i = group->stack.frame_count; i-- > 0;) {
            buffer_add_text(out, "  ");
            add_frame(&group->stack.frames[i], style, out);
            buffer_add_char(out, '\n');
        }
    }
}

struct snapshot {
    struct console *console;
    struct thread_groups groups;
};

static void add_thread(void *snapshot, const struct live_stack *stack)
{
    thread_groups_add(&((struct snapshot *)snapshot)->groups, stack);
}

static void warn(void *snapshot, const char *message)
{
    console_warn(((struct snapshot *)snapshot)->console, "%s", message);
}

static struct error *run(struct call *call)
{
    struct sampler_config config = {0};
    struct error *err = recorder_read_options(call, &config);
    if (!err && (!config.pid_count || call->operands.count))
        return error_usage("snapshot needs --pid PID, and nothing after it; see `tracelode help snapshot`");
    config.trigger = ON_REQUEST;
    struct sample_counts counts = {0};
    struct snapshot snapshot = {call->console, {call->heap}};
    struct stack_listener listener = {&snapshot, .stack = add_thread, .warn = warn};
    if (err || (err = sampler_run(&config, NULL, listener, &counts)))
        return err;
    thread_groups_finish(&snapshot.groups);
    if (heap_failed(call->heap))
        return error_no_memory();
    add_places(&snapshot.groups, call->console->style, &call->console->out.text);
    add_groups(&snapshot.groups, call->console->style, &call->console->out.text);
    if (counts.taken && counts.lost)
        console_warn(call->console, "%lld of the threads could not be read; try again", (long long)counts.lost);
    return counts.taken ? NULL : error_new("no thread's stack could be read");
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "--pid LIST",
    .purpose = "Prints the stack of every thread of a Python, Ruby or native process, once.",
    .about = "The innermost frame comes first. With several processes, equal stacks are printed once, so that a rank "
             "that is somewhere else stands out.",
    .groups = {&process_options, &naming_options},
    .examples = {{"tracelode snapshot -p 812 --children", "Where a job or a server that hangs is waiting."},
                 {"tracelode snapshot -p 812 --native", "The same inside the interpreter and its C extensions."}},
    .run = run,
};
