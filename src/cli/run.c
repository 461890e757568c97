// The `run` command: it starts or resumes an experiment, shows its progress, and prints its plan or its results.
#include "base/machine.h"
#include "cli/shared/command.h"
#include "cli/shared/table_printer.h"
#include "experiment/core/words.h"
#include "experiment/local/config.h"
#include "experiment/local/parameters.h"
#include "experiment/runner/runner.h"
#include "output/figures.h"
#include "output/grid.h"
#include "read/experiment/layout.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

// ---- --compare: a config made from the command line

static const struct option compare_option = {
    "compare", 0, NULL, "Compare the commands that are given as arguments; the first is the baseline.", false};
static const struct option command_name_option = {
    "name", 'n', "NAME", "A name for a command. Repeat it to name the commands in order.", true};
static const struct option baseline_option = {
    "baseline", 0, "NAME", "The command to compare the others with: its name, its number, or a parameter's NAME=VALUE.",
    false};
static const struct option profiler_option = {
    "profiler", 0, "NAME", "Also measure with stacks, traces, process, counters, rapl or metrics. May be repeated.",
    true};
static const struct option repetitions_option = {
    "repetitions", 0, "N", "How often to run each command. Default: at least 10 times, and for at least 3 s.", false};
static const struct option warmup_option = {"warmup", 0, "N",
                                            "Untimed runs of each command before its first timed one.", false};
static const struct option setup_option = {"setup", 0, "LINE", "Run this once before each command's runs.", false};
static const struct option prepare_option = {"prepare", 0, "LINE", "Run this before every run.", false};
static const struct option cleanup_option = {"cleanup", 0, "LINE", "Run this once after each command's runs.", false};
static const struct option parameter_option = {
    "parameter", 0, "NAME=VALUES",
    "Replace {NAME} in the commands with each of the VALUES, such as a,b,c or 1..8 or 0..1..0.25. A value is passed as "
    "one word; {NAME:raw} inserts it as shell code. Write \\, for a comma in a value. May be repeated.",
    true};
static const struct option order_option = {
    "order", 0, "ORDER",
    "blocks (the default: each round runs every command once, in random order), random or sequential.", false};
static const struct option timeout_option = {"timeout", 0, "SECONDS", "Kill a command that takes longer.", false};
static const struct option setup_timeout_option = {
    "setup-timeout", 0, "SECONDS", "A separate timeout for --setup, --prepare and --cleanup; 0 for none.", false};
static const struct option ignore_option = {
    "ignore-failure", 0, NULL, "Time commands whatever their exit status, and go on after a timeout.", false};
static const struct option show_option = {"show-output", 0, NULL, "Show what the commands print.", false};

static const struct option_group compare_options = {
    "Without a config",
    (const struct option *const[]){&compare_option, &command_name_option, &baseline_option, &profiler_option,
                                   &repetitions_option, &warmup_option, &setup_option, &prepare_option, &cleanup_option,
                                   &parameter_option, &order_option, &timeout_option, &setup_timeout_option,
                                   &ignore_option, &show_option, NULL}};

// A shell's start would be timed too. So it is left out if no command needs one, and otherwise all get it alike.
static bool any_needs_shell(const struct call *call, const char *folder)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        bool needs_shell;
        const char *const *words = words_split(call->heap, call->operands.items[i], &needs_shell);
        if (!words || needs_shell || strstr(call->operands.items[i], RAW_SUFFIX "}") ||
            !program_find(call->heap, folder, words[0]))
            return true;
    }
    return false;
}

static json_t *words_of(struct heap *heap, const char *line)
{
    json_t *list = json_array();
    bool needs_shell;
    for (const char *const *word = words_split(heap, line, &needs_shell); word && *word; word++)
        json_array_append_new(list, json_string(*word));
    return list;
}

static struct error *add_subjects(const struct call *call, const char *folder, json_t *subjects)
{
    bool by_shell = any_needs_shell(call, folder);
    struct texts names = call_values(call, &command_name_option);
    if (names.count > call->operands.count)
        return error_usage("there are more names than commands: %zu against %zu", names.count, call->operands.count);
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *line = call->operands.items[i];
        struct buffer name = {.heap = call->heap};
        buffer_add(&name, bytes_trim(bytes_of(i < names.count ? names.items[i] : line)));
        VEC_EACH (c, &name)
            *c = (unsigned char)*c < ' ' ? ' ' : *c;
        CLEANUP(json_release) json_t *text = json_string(line);
        if (!text || !bytes_trim(bytes_of(line)).size)
            return error_usage("command %zu is empty, or is not UTF-8", i + 1);
        if (!is_plain_name(buffer_text(&name)))
            return error_usage("the name of command %zu is empty, or is not UTF-8", i + 1);
        if (i < names.count && json_object_get(subjects, buffer_text(&name)))
            return error_usage("--name %s is given twice", buffer_text(&name));
        for (size_t size = name.count, use = 2; json_object_get(subjects, buffer_text(&name)); use++) {
            name.count = size;
            buffer_format(&name, " (%zu)", use);
        }
        json_object_set_new(subjects, buffer_text(&name), by_shell ? json_incref(text) : words_of(call->heap, line));
    }
    return NULL;
}

// A number that is no command's name counts the commands.
static struct error *add_baseline(const struct call *call, json_t *config)
{
    const char *given = call_value(call, &baseline_option);
    if (!given)
        return NULL;
    json_t *subjects = json_object_get(config, "subjects");
    const char *name = heap_text(call->heap, bytes_trim(bytes_of(given)));
    int64_t number;
    if (!json_object_get(subjects, name) && text_to_integer(bytes_of(name), &number)) {
        if (number < 1 || (size_t)number > json_object_size(subjects))
            return error_usage("--baseline %s: the commands are numbered from 1 to %zu", name,
                               json_object_size(subjects));
        void *at = json_object_iter(subjects);
        while (--number)
            at = json_object_iter_next(subjects, at);
        name = json_object_iter_key(at);
    }
    return json_object_set_new(config, "baseline", json_string(name)) ? error_usage("--baseline is not UTF-8") : NULL;
}

// Null unless it is FROM..TO or FROM..TO..STEP.
static json_t *range_of(struct bytes text)
{
    static const char *const keys[] = {"from", "to", "step"};
    json_t *range = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *dots = bytes_find(text, "..");
        double value;
        if (!text_to_real(dots ? bytes_between(text.data, dots) : text, false, &value) || (!dots && !i))
            break;
        json_object_set_new(range, keys[i], json_real(value));
        if (!dots)
            return range;
        text = bytes_between(dots + 2, text.data + text.size);
    }
    json_decref(range);
    return NULL;
}

// Backslashes are special only before a comma: two are one, and one that is left over makes the comma part of the
// value.
static json_t *list_of(struct heap *heap, struct bytes text)
{
    json_t *list = json_array();
    struct buffer value = {.heap = heap};
    const char *end = text.data + text.size;
    for (struct bytes part; bytes_split(&text, ',', &part);) {
        size_t backslashes = 0;
        for (bool before_comma = part.data + part.size < end; before_comma && bytes_drop_suffix(&part, "\\");)
            backslashes++;
        buffer_add(&value, part);
        buffer_repeat(&value, "\\", backslashes / 2);
        if (backslashes % 2) {
            buffer_add_char(&value, ',');
            continue;
        }
        json_array_append_new(list, json_string(buffer_text(&value)));
        value.count = 0;
    }
    return list;
}

static bool is_mentioned(const struct call *call, const char *name)
{
    const char *plain = heap_format(call->heap, "{%s}", name),
               *raw = heap_format(call->heap, "{%s" RAW_SUFFIX "}", name);
    const struct texts lists[] = {call->operands, call_values(call, &setup_option), call_values(call, &prepare_option),
                                  call_values(call, &cleanup_option)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t k = 0; k < lists[i].count; k++)
            if (strstr(lists[i].items[k], plain) || strstr(lists[i].items[k], raw))
                return true;
    return false;
}

// Each of these may be meant, but is more likely a slip that would measure something else.
static void warn_of_slips(const struct call *call, const char *name, const json_t *levels)
{
    if (!is_mentioned(call, name))
        console_warn(call->console, "--parameter: no command has {%s}, so its values change nothing", name);
    for (size_t i = 0; i < json_array_size(levels); i++) {
        struct bytes value = bytes_of(json_string_value(json_array_get(levels, i)));
        CLEANUP(json_release) json_t *range = range_of(value);
        if (range || bytes_trim(value).size < value.size) {
            console_warn(call->console, "--parameter %s: '%s' is used as a single value; %s", name, value.data,
                         range ? "a range cannot be part of a list, and its decimals need a point, not a comma"
                               : "its spaces are kept");
            return;
        }
    }
}

static struct error *add_parameter(const struct call *call, const char *given, json_t *parameters)
{
    struct heap *heap = call->heap;
    struct bytes values = bytes_of(given), name;
    if (!bytes_split(&values, '=', &name) || !name.size || !values.size || !is_plain_name(given))
        return error_usage("--parameter needs NAME=VALUES, such as n=1,2,4 or n=1..8, not '%s'", given);
    if (json_object_get(parameters, heap_text(heap, name)))
        return error_usage("--parameter %.*s is given twice", BYTES_ARG(name));
    json_t *levels = range_of(values);
    levels = levels ? levels : list_of(heap, values);
    warn_of_slips(call, heap_text(heap, name), levels);
    json_object_set_new(parameters, heap_text(heap, name), levels);
    return NULL;
}

static json_t *milliseconds_of(double seconds) { return json_integer((json_int_t)ceil(fmin(seconds, 1e9) * 1000)); }

static struct error *add_options(const struct call *call, json_t *config)
{
    int64_t repetitions = 0, warmup = 0;
    double timeout_s = 0, setup_timeout_s = 0;
    int order = ORDER_BLOCKS;
    struct error *err = call_integer(call, &repetitions_option, 1, MOST_RUNS, &repetitions);
    err = err ? err : call_integer(call, &warmup_option, 0, MOST_RUNS, &warmup);
    err = err ? err : call_real(call, &timeout_option, false, &timeout_s);
    err = err ? err : call_real(call, &setup_timeout_option, true, &setup_timeout_s);
    err = err ? err : call_choice(call, &order_option, (struct texts){run_order_names, ORDER_BLOCKS + 1}, &order);
    if (repetitions)
        json_object_set_new(config, "repetitions", json_integer(repetitions));
    json_object_set_new(config, "warmup", json_integer(warmup));
    json_object_set_new(config, "order", json_string(run_order_names[order]));
    json_object_set_new(config, "timeout", milliseconds_of(timeout_s));
    if (call_value(call, &setup_timeout_option))
        json_object_set_new(config, "setup_timeout", milliseconds_of(setup_timeout_s));
    json_object_set_new(config, "ignore_failure", json_boolean(call_value(call, &ignore_option)));
    json_object_set_new(config, "show_output", json_boolean(call_value(call, &show_option)));
    const struct option *lines[] = {&setup_option, &prepare_option, &cleanup_option};
    for (size_t i = 0; !err && i < COUNT_OF(lines); i++)
        if (call_value(call, lines[i]) &&
            json_object_set_new(config, lines[i]->name, json_string(call_value(call, lines[i]))) != 0)
            err = error_usage("--%s is not UTF-8", lines[i]->name);
    return err;
}

// The text of a local experiment's config, with the operands for its subjects. It lives on the call's heap.
static struct error *compare_config(const struct call *call, struct bytes *text)
{
    const char *folder = path_absolute(call->heap, ".");
    if (!call->operands.count)
        return error_usage("--compare needs commands, each as one word: --compare 'cmd a' 'cmd b'");
    CLEANUP(json_release)
    json_t *config = json_pack("{ss s{} s{} s{}}", "type", "local", "subjects", "parameters", "profilers");
    struct error *err = add_subjects(call, folder ? folder : ".", json_object_get(config, "subjects"));
    struct texts parameters = call_values(call, &parameter_option), profilers = call_values(call, &profiler_option);
    for (size_t i = 0; !err && i < parameters.count; i++)
        err = add_parameter(call, parameters.items[i], json_object_get(config, "parameters"));
    for (size_t i = 0; !err && i < profilers.count; i++)
        if (json_object_set_new(json_object_get(config, "profilers"), profilers.items[i], json_object()) != 0)
            err = error_usage("--profiler is not UTF-8");
    if (err || (err = add_baseline(call, config)) || (err = add_options(call, config)))
        return err;
    char *dumped = json_dumps(config, JSON_INDENT(2));
    if (!dumped)
        return error_no_memory();
    *text = bytes_of(heap_format(call->heap, "%s\n", dumped));
    free(dumped);
    return NULL;
}

// ---- The options of every experiment

#define BAR_PERIOD_NS 200000000
#define NOTE_PERIOD_NS INT64_C(30000000000)

static const struct option resume_option = {"resume", 0, "DIR", "Resume the experiment in this output folder.", false};
static const struct option progress_option = {"progress", 0, "FILE",
                                              "Like --resume, but name the folder's progress.xml.", false};
static const struct option allow_changes_option = {
    "allow-changes", 0, NULL, "Resume even if a program, script or app has changed since earlier runs.", false};
static const struct option dry_option = {"dry-run", 0, NULL,
                                         "Check the config and list the runs, without running anything.", false};
static const struct option seed_option = {"seed", 0, "N", "Shuffle the runs with this seed.", false};
static const struct option output_option = {"output", 'o', "DIR",
                                            "Keep the results here. Default: output/<date>_<time>.", false};
static const struct option result_format_option = {
    "format", 'f', "FORMAT",
    "text or markdown (the summary), or csv or json (the comparisons, or one subject's metrics).", false};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no warnings, notes or progress.", false};
static const struct option_group run_options = {
    "Running",
    (const struct option *const[]){&resume_option, &progress_option, &allow_changes_option, &dry_option, &seed_option,
                                   &output_option, &result_format_option, &quiet_option, NULL}};

// ---- Progress

struct progress_display {
    struct console *console;
    int64_t shown_ns;
};

static void warn(void *context, const char *message)
{
    console_warn(((struct progress_display *)context)->console, "%s", message);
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
    struct progress_display *display = context;
    struct console *console = display->console;
    bool in_place = console->shows_progress && has_terminal_to_itself(schedule->config);
    int64_t now_ns = machine_now_ns(), period_ns = in_place                  ? BAR_PERIOD_NS
                                                   : console->shows_progress ? 10 * BAR_PERIOD_NS
                                                                             : NOTE_PERIOD_NS;
    if (schedule->done_count == schedule->runs.count)
        console_clear_progress(console);
    if (console->quiet || schedule->done_count == schedule->runs.count || now_ns - display->shown_ns < period_ns)
        return;
    display->shown_ns = now_ns;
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
            (struct plan_row){.position = (int64_t)i + 1,
                              .run_id = run->id,
                              .device = table_intern_text(&table, config->devices.items[variant->device].name),
                              .subject = table_intern_text(&table, variant->subject->name),
                              .browser = table_intern_text(&table, variant->browser ? variant->browser->name : NULL),
                              .repetition = run->repetition,
                              .folder = table_intern_text(&table, variant->folder)};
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

// Runs `summary` or `table` on the output folder, so that the results look as they will later.
static struct error *print_results(struct call *call, const struct schedule *schedule, const char *folder,
                                   enum row_format format)
{
    if (*folder == '-')
        folder = heap_format(call->heap, "./%s", folder);
    const char *quiet = call->console->quiet ? "--quiet" : "--";
    const char *name = schedule->variants.count > 1 ? "comparisons" : "metrics";
    const char *summary[] = {"summary", folder, "--format", row_format_names[format], quiet, NULL};
    const char *table[] = {"table", name, folder, "--limit=0", "--format", row_format_names[format], quiet, NULL};
    return run_command_line(call->heap, call->console, format_is_for_people(format) ? summary : table);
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

static struct error *run_or_plan(struct call *call, struct experiment *experiment, enum row_format format)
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
    struct progress_display display = {call->console, call->console->shows_progress ? 0 : machine_now_ns()};
    struct experiment *experiment;
    err = experiment_create(&request, (struct experiment_observer){&display, warn, show_progress}, &experiment);
    if (err && request.config_text.size)
        err->kind = ERROR_USAGE;
    err = err ? err : run_or_plan(call, experiment, format);
    experiment_destroy(experiment);
    return err;
}

const struct command run_command = {
    .name = "run",
    .operands = "EXPERIMENT.json | --compare COMMAND...",
    .purpose = "Repeats commands or Android apps under profilers, and says whether they differ, and where.",
    .about = "It takes Android Runner's configs, hooks and plugins. The results are kept in a folder that summary, "
             "table, diff and report can read. An interrupted experiment can be resumed.",
    .groups = {&run_options, &compare_options},
    .examples = {{"tracelode run --compare './old input' './new input' --profiler stacks",
                  "Whether the new one is slower, and in which function."},
                 {"tracelode run --compare 'make -j{n}' --parameter n=1,2,4 --prepare 'make clean'",
                  "One command, three ways."},
                 {"tracelode run --compare ./old ./new --name main --name patch --format markdown",
                  "A comment for a pull request."},
                 {"tracelode run config.json --dry-run", "Check a config, and see its runs."},
                 {"tracelode run --resume output/2024.03.02_101500", "Go on after an interruption."}},
    .run = run,
};
