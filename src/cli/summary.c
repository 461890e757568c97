// The `summary` command: it prints a screen for each run, or a line for each if there are many.
#include "output/summary/summary.h"
#include "cli/shared/read_session.h"

// More runs than this get a line each.
enum { MOST_RUNS_IN_FULL = 3 };

static const char *const format_names[] = {"text", "markdown"};

static struct choice choose_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(format_names) ? format_names[index] : NULL, NULL};
}

static const struct option layout_option = {
    "format", 'f',
    "FORMAT", "text (the default); or, for an experiment, markdown to paste into a pull request.",
    false,    choose_format};
static const struct option_group summary_options = {"Output", (const struct option *const[]){&layout_option, NULL}};

struct summary_job {
    struct read_session session;
    struct grid list;
    size_t written_count;
    bool as_markdown;
};

static struct error *run_done(void *context, const struct run_result *result)
{
    struct summary_job *job = context;
    struct console *console = job->session.call->console;
    if (job->list.columns.count) {
        summary_add_to_list(&job->list, result);
        return NULL;
    }
    buffer_repeat(&console->out.text, "\n\n", job->written_count++ > 0);
    if (job->as_markdown)
        return summary_write_markdown(result, &console->out.text)
                   ? console_flush(console)
                   : error_usage(
                         "%s is not an experiment, so its summary is only text; `table` and `diff` write markdown",
                         result->run->name);
    const char *selector = console->input_is_gone ? NULL : read_session_selector(&job->session, result->run);
    summary_write(result, console->style, selector, &console->out.text);
    return console_flush(console);
}

static struct error *summarise(struct summary_job *job, struct call *call)
{
    struct read_session *session = &job->session;
    int format = 0;
    struct error *err =
        call_choice(call, &layout_option, (struct texts){format_names, COUNT_OF(format_names)}, &format);
    if (err) {
        error_destroy(err);
        return error_usage("a summary is text or markdown, not '%s'; `table` writes csv and json",
                           call_value(call, &layout_option));
    }
    if ((err = read_session_open(session, call, call->operands)))
        return err;
    job->as_markdown = format > 0;
    if (!job->as_markdown && session->discovery.runs.count > MOST_RUNS_IN_FULL)
        summary_start_list(&job->list);
    size_t count;
    const struct request *requests = summary_requests(&count);
    if ((err = read_session_run(session, requests, count, (struct listener){.context = job, .run_done = run_done})))
        return err;
    if (job->list.columns.count) {
        struct buffer *out = &call->console->out.text;
        grid_write(&job->list, out);
        buffer_add_text(out, "\nFor one of them in full, add --run NAME.\n");
    }
    return NULL;
}

static struct error *run(struct call *call)
{
    struct summary_job job = {.list = {.heap = call->heap, .style = call->console->style}};
    struct error *err = summarise(&job, call);
    read_session_deinit(&job.session);
    return err;
}

const struct command summary_command = {
    .name = "summary",
    .operands = "PATH...",
    .purpose = "Shows on one screen what was read and where the time went. It is the default command.",
    .about = "Up to three runs are shown in full; more get a line each. For output that a program reads, use `table`.",
    .groups = {&summary_options, &read_session_options},
    .examples = {{"tracelode runs/llama", "Where the time goes in the traces of that folder."},
                 {"tracelode runs --run 'llama*' --rank 0-7", "The first eight ranks of some runs."},
                 {"ssh node7 cat trace.json.gz | tracelode -", "A trace from standard input."}},
    .least_operands = 1,
    .run = run,
};
