// The `run` command.
#include "base/machine.h"
#include "cli/presenter.h"
#include "cli/run_compare.h"
#include "experiment/core/words.h"
#include "experiment/local/config.h"
#include "experiment/runner/runner.h"
#include "output/figures.h"
#include "output/grid.h"
#include "read/experiment/layout.h"

#include <unistd.h>

#define BAR_PERIOD_NS 200000000
#define NOTE_PERIOD_NS INT64_C(30000000000)

static const struct option resume_option = {"resume", 0, "DIR", "Go on with the experiment in this output folder.",
                                            false};
static const struct option progress_option = {"progress", 0, "FILE", "The same, by the folder's progress.xml.", false};
static const struct option allow_changes_option = {
    "allow-changes", 0, NULL, "Go on even if a program, script or app has changed since earlier runs.", false};
static const struct option dry_option = {"dry-run", 0, NULL, "Check the config and list the runs; touch nothing.",
                                         false};
static const struct option seed_option = {"seed", 0, "N", "Shuffle the runs with this seed.", false};
static const struct option output_option = {"output", 'o', "DIR",
                                            "Keep the results here. Default: output/<date>_<time>.", false};
static const struct option result_format_option = {
    "format", 'f', "FORMAT",
    "text (the summary), or csv, json or markdown (the comparisons, or one subject's metrics).", false};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no warnings, notes or progress.", false};
static const struct option_group run_options = {
    "Running",
    (const struct option *const[]){&resume_option, &progress_option, &allow_changes_option, &dry_option, &seed_option,
                                   &output_option, &result_format_option, &quiet_option, NULL}};

// ---- Progress

struct watching {
    struct console *console;
    int64_t shown_ns;
};

static void warn(void *context, const char *message)
{
    console_warn(((struct watching *)context)->console, "%s", message);
}

static void add_progress(struct buffer *out, struct style style, const struct schedule *schedule)
{
    int64_t left_ns = schedule_time_left_ns(schedule);
    buffer_format(out, "run %zu of %zu", schedule->done_count + 1, schedule->runs.count);
    if (left_ns != UNKNOWN && left_ns >= 1000000000) {
        buffer_add_text(out, ", about ");
        add_duration(out, style, left_ns);
        buffer_add_text(out, " left");
    }
    buffer_add_text(out, ": ");
    text_add_printable(
        out, bytes_of(schedule->variants.items[schedule->runs.items[schedule->done_count].variant].subject->name));
}

// Scripts and commands that print would tear a line that is drawn again and again.
static bool has_terminal_to_itself(const struct config *config)
{
    bool is_alone = !config->local || !config->local->show_output;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        is_alone &= !config->scripts[hook].count;
    return is_alone;
}

static void show_progress(void *context, const struct schedule *schedule)
{
    struct watching *watching = context;
    struct console *console = watching->console;
    bool in_place = console->shows_progress && has_terminal_to_itself(schedule->config);
    int64_t now_ns = machine_now_ns(), period_ns = in_place                  ? BAR_PERIOD_NS
                                                   : console->shows_progress ? 10 * BAR_PERIOD_NS
                                                                             : NOTE_PERIOD_NS;
    if (schedule->done_count == schedule->runs.count)
        console_clear_progress(console);
    if (console->quiet || schedule->done_count == schedule->runs.count || now_ns - watching->shown_ns < period_ns)
        return;
    watching->shown_ns = now_ns;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap}, line = {.heap = &heap};
    add_progress(&text, console->error_style, schedule);
    if (!in_place) {
        console_note(console, "%s", buffer_text(&text));
        return;
    }
    buffer_add_char(&line, '\r');
    text_add_cut(&line, console->error_style, buffer_bytes(&text), console->error_style.width - 1, false);
    buffer_add_text(&line, "\033[K");
    write_fully(STDERR_FILENO, buffer_bytes(&line));
    console->progress_is_drawn = true;
}

// ---- The plan

#define PLAN_COLUMNS(X) \
    X(position, NUMBER, KEY, "") \
    X(run_id, NUMBER, KEY, "") \
    X(device, TEXT, SAME, "") \
    X(subject, TEXT, SAME, "") \
    X(browser, TEXT, SAME, "") \
    X(repetition, NUMBER, SAME, "") \
    X(folder, TEXT, SAME, "")

struct plan_row {
    PLAN_COLUMNS(ROW_FIELD)
};

static void print_plan(struct call *call, const struct schedule *schedule, enum row_format format)
{
    static const struct column columns[] = {PLAN_COLUMNS(COLUMN)};
    static const struct table_decl decl = {"plan", "", TABLE_COLUMNS(columns)};
    const struct config *config = schedule->config;
    struct table table;
    table_init(&table, &decl, call->heap);
    for (size_t i = schedule->done_count; i < schedule->runs.count; i++) {
        const struct planned_run *run = &schedule->runs.items[i];
        const struct variant *variant = &schedule->variants.items[run->variant];
        *(struct plan_row *)table_add(&table) =
            (struct plan_row){(int64_t)i + 1,
                              run->id,
                              table_intern_text(&table, config->devices.items[variant->device].name),
                              table_intern_text(&table, variant->subject->name),
                              table_intern_text(&table, variant->browser ? variant->browser->name : NULL),
                              run->repetition,
                              table_intern_text(&table, variant->folder)};
    }
    struct console *console = call->console;
    struct row_writer writer = {.sink = &console->out,
                                .decl = &decl,
                                .format = format,
                                .style = console->style,
                                .columns = format_is_for_people(format) && table.row_count
                                               ? telling_columns(&table, (struct row_context){0})
                                               : all_columns(&decl),
                                .to_terminal = console->out_is_terminal};
    row_writer_add(&writer, &table, table.row_count);
    row_writer_end(&writer);
    struct buffer note = {.heap = call->heap};
    add_counted(&note, (int64_t)table.row_count, "run");
    buffer_format(&note, " planned%s", config->least_time_ns ? ", and more if they are short" : "");
    if (config->order != ORDER_SEQUENTIAL)
        buffer_format(&note, "; order %s, seed %lld", run_order_names[config->order], (long long)schedule->seed);
    console_note(console, "%s", buffer_text(&note));
}

// ---- The results

// They are printed by the command that would print them later.
static struct error *print_results(struct call *call, const struct schedule *schedule, const char *folder,
                                   enum row_format format)
{
    if (*folder == '-')
        folder = heap_format(call->heap, "./%s", folder);
    const char *quiet = call->console->quiet ? "--quiet" : "--";
    const char *summary[] = {"summary", folder, quiet};
    const char *table[] = {"table",    schedule->variants.count > 1 ? "comparisons" : "metrics",
                           folder,     "--limit=0",
                           "--format", row_format_names[format],
                           quiet};
    struct call printing = {.heap = call->heap, .console = call->console};
    bool named;
    struct error *err = call_parse(&printing,
                                   format == FORMAT_TEXT ? (struct texts){summary, COUNT_OF(summary)}
                                                         : (struct texts){table, COUNT_OF(table)},
                                   &named);
    return err ? err : printing.command->run(&printing);
}

static struct error *with_advice(struct heap *heap, struct error *err, const struct schedule *schedule,
                                 const char *folder)
{
    if (!folder || schedule->config->type == TYPE_PLUGINTEST)
        return err;
    struct error *whole = error_new("%s\n  %zu of %zu runs are done and kept. To go on: tracelode run --resume %s",
                                    err->message, schedule->done_count, schedule->runs.count, shell_word(heap, folder));
    error_destroy(err);
    return whole;
}

static struct error *read_request(const struct call *call, struct experiment_request *request)
{
    const char *progress = call_value(call, &progress_option);
    *request = (struct experiment_request){.resumed = call_value(call, &resume_option),
                                           .output = call_value(call, &output_option),
                                           .seed = UNKNOWN,
                                           .allows_changes = call_value(call, &allow_changes_option)};
    if (progress && request->resumed)
        return error_usage("--progress is another way to say --resume; give one of them");
    if (progress)
        request->resumed = strchr(progress, '/') ? path_beside(call->heap, progress, "") : ".";
    for (struct bytes folder = bytes_of(request->resumed ? request->resumed : "");
         folder.size > 1 && bytes_drop_suffix(&folder, "/");)
        request->resumed = heap_text(call->heap, folder);
    if (request->resumed && (request->output || call_value(call, &seed_option) || call_value(call, &compare_option)))
        return error_usage(
            "a resumed experiment keeps its folder, seed and commands; leave out --output, --seed and --compare");
    struct error *err = call_integer(call, &seed_option, 0, INT64_MAX, &request->seed);
    if (err || call_value(call, &compare_option))
        return err ? err : compare_config(call, &request->config_text);
    for (const struct option *const *option = compare_options.options; *option; option++)
        if (call_value(call, *option))
            return error_usage("--%s goes with --compare; a config has a key for it", (*option)->name);
    if (call->operands.count > 1 || (!call->operands.count && !request->resumed))
        return error_usage(
            "run needs one EXPERIMENT.json, or --compare and commands, or --resume DIR; see `tracelode help run`");
    request->config_path = call->operands.count ? call->operands.items[0] : NULL;
    return NULL;
}

static struct error *conduct(struct call *call, struct experiment *experiment, enum row_format format)
{
    const struct schedule *schedule = experiment_schedule(experiment);
    if (call_value(call, &dry_option)) {
        print_plan(call, schedule, format);
        return NULL;
    }
    struct error *err = experiment_run(experiment);
    const char *folder = experiment_folder(experiment);
    if (err)
        return with_advice(call->heap, err, schedule, folder);
    if (schedule->config->type != TYPE_PLUGINTEST)
        return print_results(call, schedule, folder, format);
    console_note(call->console, "every call succeeded; %s/Test_results.txt lists them", folder);
    return NULL;
}

static struct error *run(struct call *call)
{
    struct experiment_request request;
    int format = FORMAT_TEXT;
    call->console->quiet = call_value(call, &quiet_option);
    struct error *err =
        call_choice(call, &result_format_option, (struct texts){row_format_names, FORMAT_COUNT}, &format);
    if (err || (err = read_request(call, &request)))
        return err;
    struct watching watching = {call->console, call->console->shows_progress ? 0 : machine_now_ns()};
    struct experiment *experiment;
    err = experiment_create(&request, (struct experiment_observer){&watching, warn, show_progress}, &experiment);
    if (err && request.config_text.size)
        err->kind = ERROR_USAGE;
    err = err ? err : conduct(call, experiment, format);
    experiment_destroy(experiment);
    return err;
}

const struct command run_command = {
    .name = "run",
    .operands = "EXPERIMENT.json | --compare COMMAND...",
    .purpose = "Repeats commands or Android apps under profilers, and says whether they differ, and where.",
    .about = "It takes Android Runner's configs, hooks and plugins. The results stay in a folder, which is an input of "
             "summary, table, diff and report. An experiment that was interrupted, however, can be resumed.",
    .groups = {&run_options, &compare_options},
    .examples = {{"tracelode run --compare './old input' './new input' --profiler stacks",
                  "Whether the new one is slower, and in which function."},
                 {"tracelode run --compare 'make -j{n}' --parameter n=1,2,4 --prepare 'make clean'",
                  "One command, three ways."},
                 {"tracelode run config.json --dry-run", "Check a config, and see its runs."},
                 {"tracelode run --resume output/2024.03.02_101500", "Go on after an interruption."}},
    .run = run,
};
