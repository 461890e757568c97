// The `whatif` command: it reads the changes, has each run replayed or its PETs split anew, and prints the answer or
// why there is none.
#include "analyze/replay/whatif.h"
#include "analyze/coupled/tables.h"
#include "cli/shared/read_session.h"
#include "cli/shared/table_printer.h"
#include "output/whatif.h"

#include <stdlib.h>

// ---- The changes

static const struct option scale_option = {
    "scale", 0, "NAME=FACTOR",
    "Each op, label, module, frame or kernel of this name takes FACTOR times as long, with all that it calls and "
    "launches. May be repeated.",
    true};
static const struct option host_option = {"host", 0, "FACTOR", "All work on the host takes FACTOR times as long.",
                                          false};
static const struct option device_option = {
    "device", 0, "FACTOR", "All kernels take FACTOR times as long. Copies and transfers do not change.", false};
static const struct option network_option = {"network", 0, "FACTOR",
                                             "All transfers between ranks take FACTOR times as long.", false};
static const struct option even_option = {
    "even", 0, NULL, "Balance the work: each piece takes its mean time over the workers and micro-batches that run it.",
    false};
static const struct option on_option = {"on", 0, "LIST", "Change only these ranks, such as 0-7,64. All are still read.",
                                        true};

static const struct option_group change_options = {
    "Changes",
    (const struct option *const[]){&scale_option, &host_option, &device_option, &network_option, &even_option,
                                   &on_option, NULL},
};
static const struct option_group output_options = {
    "Output", (const struct option *const[]){&format_option, &verbatim_option, NULL}};

static struct error *read_factor(const struct option *option, const char *text, double *factor)
{
    struct bytes number = bytes_trim(bytes_of(text));
    char *end;
    *factor = strtod(number.data, &end);
    if (number.size && end == number.data + number.size && strspn(number.data, "0123456789.eE+-") >= number.size &&
        !signbit(*factor) && *factor <= WHATIF_MOST_FACTOR)
        return NULL;
    return error_usage("--%s needs a factor from 0 to %d%s, such as 0.5 for half the time, not '%s'", option->name,
                       WHATIF_MOST_FACTOR, strchr(text, ',') ? " with a point and no comma" : "", text);
}

static struct error *read_scale(const char *text, struct whatif_scale *scale)
{
    const char *equals = strrchr(text, '=');
    scale->name = bytes_between(text, equals ? equals : text);
    if (equals && equals[1] == ' ') // "NAME = FACTOR"
        scale->name = bytes_trim(scale->name);
    if (!scale->name.size)
        return error_usage("--scale needs NAME=FACTOR, such as forward=0.5, not '%s'", text);
    return read_factor(&scale_option, equals + 1, &scale->factor);
}

static struct error *read_changes(struct call *call, struct whatif *whatif)
{
    struct texts texts = call_values(call, &scale_option);
    struct whatif_scale *scales = HEAP_ARRAY(call->heap, struct whatif_scale, texts.count);
    if (!scales)
        return error_no_memory();
    *whatif = (struct whatif){scales, texts.count, 1, 1, 1, .even = call_value(call, &even_option)};
    struct error *err = call_ranges(call, &on_option, &whatif->ranks);
    for (size_t i = 0; !err && i < texts.count; i++)
        err = read_scale(texts.items[i], &scales[i]);
    const struct {
        const struct option *option;
        double *factor;
    } kinds[] = {{&host_option, &whatif->host}, {&device_option, &whatif->device}, {&network_option, &whatif->network}};
    bool has_change = texts.count || whatif->even;
    for (size_t i = 0; !err && i < COUNT_OF(kinds); i++) {
        const char *text = call_value(call, kinds[i].option);
        has_change |= text != NULL;
        err = text ? read_factor(kinds[i].option, text, kinds[i].factor) : NULL;
    }
    if (err || has_change)
        return err;
    return error_usage("whatif needs a change: --scale NAME=FACTOR, --host, --device or --network with a factor, or "
                       "--even; for a coupled model, --pets or --total; see `tracelode help whatif`");
}

// ---- The split of a coupled model's PETs

static const struct option pets_option = {
    "pets", 0, "NAME=COUNT,...",
    "The PETs that each component had in the measured run. Needed if only some were recorded.", true};
static const struct option total_option = {"total", 0, "COUNT",
                                           "Split this many PETs. The default is as many as the run had.", false};
static const struct option min_option = {"min", 0, "NAME=COUNT,...", "Give the component at least this many PETs.",
                                         true};
static const struct option multiple_option = {"multiple", 0, "NAME=COUNT,...",
                                              "Give the component a multiple of this many PETs.", true};

static const struct option_group split_options = {
    "A coupled model's PETs",
    (const struct option *const[]){&pets_option, &total_option, &min_option, &multiple_option, NULL}};

static const struct option *first_given(const struct call *call, const struct option_group *group)
{
    for (const struct option *const *option = group->options; *option; option++)
        if (call_value(call, *option))
            return *option;
    return NULL;
}

// Takes "ATM=288" and the separators after it. False if the text does not start so.
static bool take_count(const char **at, struct named_count *item)
{
    static const char separators[] = ",; \t\r\n";
    const char *equals = *at + strcspn(*at, "=,;");
    if (*equals != '=')
        return false;
    const char *digits = equals + 1 + strspn(equals + 1, " \t"), *end = digits + strcspn(digits, separators);
    int64_t count;
    if (!text_to_integer(bytes_between(digits, end), &count) || count < 1 || count > SPLIT_MOST_PETS)
        return false;
    *item = (struct named_count){bytes_trim(bytes_between(*at, equals)), (size_t)count};
    *at = end + strspn(end, separators);
    return item->name.size;
}

static struct error *read_counts(struct call *call, const struct option *option, struct named_counts *counts)
{
    struct texts texts = call_values(call, option);
    for (size_t i = 0; i < texts.count; i++) {
        const char *at = texts.items[i];
        do {
            struct named_count item;
            if (!take_count(&at, &item))
                return error_usage(
                    "--%s needs NAME=COUNT, such as ATM=1152,OCN=120, with whole numbers from 1 to %d, not '%s'",
                    option->name, SPLIT_MOST_PETS, texts.items[i]);
            VEC_EACH (earlier, counts)
                if (bytes_equal(earlier->name, item.name) && earlier->count != item.count)
                    return error_usage("--%s gives %.*s both %zu and %zu", option->name, BYTES_ARG(item.name),
                                       earlier->count, item.count);
            if (!vec_push(call->heap, counts, item))
                return error_no_memory();
        } while (*at);
    }
    return NULL;
}

static struct error *read_split(struct call *call, struct split_request *request)
{
    const struct option *change = first_given(call, &change_options);
    if (change)
        return error_usage(
            "--%s splits a coupled model's PETs and --%s changes a replay, so they cannot be given together",
            first_given(call, &split_options)->name, change->name);
    int64_t total = 0;
    struct error *err = call_integer(call, &total_option, 1, SPLIT_MOST_PETS, &total);
    request->total = (size_t)total;
    err = err ? err : read_counts(call, &pets_option, &request->pets);
    err = err ? err : read_counts(call, &min_option, &request->minimums);
    return err ? err : read_counts(call, &multiple_option, &request->multiples);
}

// ---- The answers

// More runs than this get a line each.
enum { MOST_RUNS_IN_FULL = 3 };

struct whatif_job {
    struct whatif whatif;
    struct split_request split;
    struct read_session session;
    struct table_printer printer;
    struct grid list;
    size_t answered_count;
};

static void warn_of_caveats(struct console *console, struct whatif_result result)
{
    TABLE_EACH (const struct whatif_facts_row, row, result.facts)
        if (row->fact == FACT_CAVEAT)
            console_warn(console, "%s: %s", result.run_name, table_text(result.facts, row->text).data);
}

static struct error *print_rows(struct whatif_job *job, struct whatif_result result)
{
    struct call *call = job->session.call;
    CLEANUP(buffer_deinit) struct buffer inference = {.heap = call->heap};
    if (whatif_add_inference(&inference, result.facts))
        console_note(call->console, "%s: %s", result.run_name, buffer_text(&inference));
    warn_of_caveats(call->console, result);
    return table_printer_add(&job->printer, result.steps);
}

// Consumes `why`. Of several runs, one that has no answer is only warned of.
static struct error *leave_out(struct whatif_job *job, const char *run_name, struct error *why)
{
    if (job->session.discovery.runs.count == 1)
        return why;
    console_warn(job->session.call->console, "%s is left out: %s", run_name, why->message);
    error_destroy(why);
    return NULL;
}

static struct error *split_done(void *context, const struct run_result *run)
{
    struct whatif_job *job = context;
    struct console *console = job->session.call->console;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct split split;
    struct error *err = split_of(&heap, &job->split, run->tables[0], run->tables[1], &split);
    if (err)
        return leave_out(job, run->run->name, err);
    job->answered_count++;
    if (job->printer.writer.format != FORMAT_TEXT) {
        VEC_EACH (caveat, &split.caveats)
            console_note(console, "%s: %s", run->run->name, *caveat);
        return table_printer_add(&job->printer, &split.rows);
    }
    buffer_repeat(&console->out.text, "\n\n", job->answered_count > 1);
    whatif_write_split(run->run->name, &split, console->style, &console->out.text);
    return console_flush(console);
}

static struct error *replay_done(void *context, const struct run_result *run)
{
    struct whatif_job *job = context;
    struct console *console = job->session.call->console;
    struct whatif_result result = {run->run->name, run->tables[0], run->tables[1]};
    struct error *err = whatif_check(result);
    if (err)
        return leave_out(job, result.run_name, err);
    job->answered_count++;
    if (job->printer.writer.format != FORMAT_TEXT)
        return print_rows(job, result);
    if (job->list.columns.count) {
        warn_of_caveats(console, result);
        whatif_add_to_list(&job->list, result);
        return NULL;
    }
    buffer_repeat(&console->out.text, "\n\n", job->answered_count > 1);
    whatif_write(result, console->style, &console->out.text);
    return console_flush(console);
}

static struct error *answer(struct whatif_job *job, struct call *call)
{
    static const struct request replay[] = {{&whatif_analysis, DELIVER_ROWS}, {&whatif_facts_analysis, DELIVER_ROWS}};
    static const struct request split[] = {{&components_analysis, DELIVER_ROWS}, {&stages_analysis, DELIVER_ROWS}};
    struct read_session *session = &job->session;
    bool splits = first_given(call, &split_options);
    struct error *err = splits ? read_split(call, &job->split) : read_changes(call, &job->whatif);
    err = err ? err : table_printer_init(&job->printer, call, splits ? &split_decl : &whatif_analysis.table);
    if (err || (err = (splits ? read_session_open : read_session_open_narrowed)(session, call, call->operands)))
        return err;
    session->pipeline.settings.whatif = splits ? NULL : &job->whatif;
    job->printer.limit = SIZE_MAX;
    job->printer.context.many_runs = session->discovery.runs.count > 1;
    bool is_text = job->printer.writer.format == FORMAT_TEXT;
    if (is_text && !splits && session->discovery.runs.count > MOST_RUNS_IN_FULL)
        whatif_start_list(&job->list);
    err = read_session_run(session, splits ? split : replay, splits ? COUNT_OF(split) : COUNT_OF(replay),
                           (struct listener){.context = job, .run_done = splits ? split_done : replay_done});
    if (err && job->printer.writer.started)
        row_writer_end(&job->printer.writer);
    if (err || !job->answered_count)
        return err ? err : error_new("none of the runs can be %s with these changes", splits ? "split" : "replayed");
    if (job->list.columns.count) {
        grid_write(&job->list, &call->console->out.text);
        buffer_add_text(&call->console->out.text, "\nFor one of them in full, add --run NAME.\n");
    }
    return is_text ? NULL : table_printer_finish(&job->printer);
}

static struct error *run(struct call *call)
{
    struct whatif_job job = {.list = {.heap = call->heap, .style = call->console->style}};
    struct error *err = answer(&job, call);
    read_session_deinit(&job.session);
    table_printer_deinit(&job.printer);
    return err;
}

const struct command whatif_command = {
    .name = "whatif",
    .operands = "PATH...",
    .purpose = "Predicts how long a step would take if some work were faster or slower.",
    .about = "It replays the trace with your changes, keeping the dependencies between threads, streams and ranks. A "
             "FACTOR multiplies time: 0.5 is twice as fast, and 0 removes the work. The text output gives the gain and "
             "what limits the step afterwards; the other formats have a row for each counted step. For a coupled model "
             "it finds the best split of the PETs instead, and prints the configuration lines and the predicted run "
             "time, assuming that work scales perfectly.",
    .groups = {&change_options, &split_options, &output_options, &read_session_options},
    .examples = {{"tracelode whatif runs/llama --scale aten::mm=0.5", "If that op and its kernels took half the time."},
                 {"tracelode whatif runs/llama --device 0.8 --on 3", "If rank 3 had a faster device."},
                 {"tracelode whatif runs/llama --network 0 --format csv", "Each step, if transfers were free."},
                 {"tracelode whatif traceout --total 640 --multiple ATM=24", "The best split of 640 PETs."}},
    .least_operands = 1,
    .run = run,
};
