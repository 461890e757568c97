// The `diff` command. It reads both sides, has compare/ work out what changed, and prints that as text or as rows.
// diff_page.c writes the page, and diff_gate.c answers --fail-above.
#include "compare/diff.h"
#include "cli/diff_gate.h"
#include "cli/diff_page.h"
#include "cli/shared/page.h"
#include "cli/shared/read_session.h"
#include "cli/shared/table_printer.h"
#include "compare/device_measures.h"
#include "compare/gate.h"
#include "compare/names.h"
#include "compare/outside_measures.h"
#include "output/comparison.h"
#include "output/escape.h"
#include "output/verdicts.h"
#include "pipeline/redact/sources.h"
#include "pipeline/saved/read.h"

// ---- Two experiments

static const struct option metric_option = {
    "metric", 0, "GLOB", "Compare and judge only these metrics, such as wall_ns or 'counters/*'. May be repeated.",
    true};
static const struct option higher_option = {
    "higher-is-better", 0, "GLOB",
    "These metrics get worse when they fall, whatever their names suggest. May be repeated.", true};
static const struct option lower_option = {"lower-is-better", 0, "GLOB",
                                           "These metrics get worse when they rise. May be repeated.", true};

static const struct option_group metric_options = {
    "Experiments", (const struct option *const[]){&metric_option, &higher_option, &lower_option, NULL}};

// Whether both sessions, which are open, hold only experiments.
static bool are_experiments(const struct read_session *sessions)
{
    for (int i = 0; i < 2; i++)
        VEC_EACH (run, &sessions[i].discovery.runs)
            for (const struct worker_input *input = run->inputs; input < run->inputs + run->input_count; input++)
                if (!saved_has_rows(run, "runs") &&
                    (input->problem || strcmp(input->files->reader->format, "experiment") != 0))
                    return false;
    return sessions[0].discovery.inputs.count && sessions[1].discovery.inputs.count;
}

static void write_verdicts(struct call *call, const struct table *comparisons, size_t limit)
{
    struct grid grid = {.heap = call->heap, .style = call->console->style};
    verdicts_start_grid(&grid, "before", "after");
    grid_add_column(&grid, "subject", FIT_TEXT);
    bool many_devices = false;
    TABLE_EACH (const struct comparisons_row, row, comparisons)
        many_devices |= row->device != ((const struct comparisons_row *)table_row(comparisons, 0))->device;
    for (size_t i = 0; i < min_size(comparisons->row_count, limit); i++) {
        const struct comparisons_row *row = table_row(comparisons, i);
        verdicts_add_to_grid(&grid, comparisons, row);
        grid_add_cell(&grid,
                      bytes_of(heap_format(call->heap, "%s%s%s%s%s", table_text(comparisons, row->subject).data,
                                           row->browser == UNKNOWN ? "" : " in ",
                                           table_text(comparisons, row->browser).data, many_devices ? " on " : "",
                                           many_devices ? table_text(comparisons, row->device).data : "")));
    }
    grid_write(&grid, &call->console->out.text);
}

static struct error *print_experiments(struct call *call, const struct table *comparisons)
{
    CLEANUP(table_printer_deinit) struct table_printer printer = {0};
    struct error *err = table_printer_init(&printer, call, &experiment_diff_decl);
    if (err)
        return err;
    if (printer.writer.format == FORMAT_TEXT && !printer.key_count && !printer.columns_given && !printer.has_pattern) {
        write_verdicts(call, comparisons, printer.limit_given ? printer.limit : SIZE_MAX);
        return console_flush(call->console);
    }
    struct table rows;
    table_init(&rows, &experiment_diff_decl, call->heap);
    experiment_diff_add_rows(comparisons, &rows);
    err = heap_failed(call->heap) ? error_no_memory() : table_printer_add(&printer, &rows);
    return err ? err : table_printer_finish(&printer);
}

static void warn_of_unpaired(struct call *call, const struct experiment_diff *diff)
{
    size_t count = 0;
    if (!diff->variants.items)
        return;
    VEC_EACH (variant, &diff->variants)
        if (!variant->run_counts[0] || !variant->run_counts[1])
            console_warn(call->console, "%s was run only %s, and is not compared", variant->name,
                         variant->run_counts[0] ? "before" : "after");
    VEC_EACH (series, &diff->series) {
        const size_t *run_counts = diff->variants.items[series->variant].run_counts;
        count += series->is_chosen && !series_is_paired(series) && run_counts[0] && run_counts[1];
    }
    if (count)
        console_note(call->console, "%zu metrics of subjects are in only one of the experiments, and are left out",
                     count);
}

// `threshold_pct` is that of --fail-above, or null.
static struct error *diff_experiments(struct read_session *sessions, const double *threshold_pct)
{
    struct call *call = sessions->call;
    struct experiment_diff diff;
    experiment_diff_init(&diff, call->heap,
                         (struct metric_choice){call_values(call, &metric_option), call_values(call, &higher_option),
                                                call_values(call, &lower_option)});
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++)
        err = read_session_run(&sessions[i], &experiment_diff_request, 1, experiment_diff_listener(&diff, i));
    if (err)
        return err;
    const char *unused = experiment_diff_unused_pattern(&diff);
    if (unused)
        return error_new("no metric matches '%s'; `tracelode table metrics` lists them", unused);
    struct table comparisons;
    experiment_diff_compare(&diff, &comparisons);
    if (heap_failed(call->heap))
        return error_no_memory();
    if (!comparisons.row_count)
        return error_new("the experiments have no metric in common for any subject, device and browser");
    warn_of_unpaired(call, &diff);
    if (sessions[0].discovery.inputs.count > 1 || sessions[1].discovery.inputs.count > 1)
        console_note(call->console, "the runs of all the experiments below a PATH are pooled");
    err = print_experiments(call, &comparisons);
    if (!threshold_pct || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err);
    const char *regression;
    if ((err = diff_check_damage(sides_by_path(sessions))) ||
        (err = experiment_gate_judge(&diff, *threshold_pct, &regression)) || !regression)
        return err;
    console_error(call->console, regression);
    call->status = call->status ? call->status : EXIT_TRIPPED;
    return NULL;
}

// ---- The command

enum { TOP_CHANGES = 6 };

static const char *const tables[] = {"operators",    "kernels", OUTSIDE_OPS, DEVICE_OPERATORS, DEVICE_SHAPES,
                                     DEVICE_CLASSES, "spans",   "regions",   "functions"};

static struct choice choose_compared(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(tables) ? tables[index] : NULL, NULL};
}

static const struct option table_option = {
    "table",
    't',
    "NAME",
    "Show only one kind of row: operators, kernels, outside_ops, device_operators, "
    "device_shapes, kernel_classes, spans, regions or functions.",
    false,
    choose_compared};
static const struct option gate_option = {
    "fail-above", 0, "PCT",
    "Exit with 3 if the step time, or the total without steps, grew by more than PCT percent and by more than the "
    "baseline's noise. For experiments, if a metric got that much worse.",
    false};
static const struct option shares_option = {
    "shares", 0, NULL,
    "Compare the functions' shares of the stack samples, for recordings of different lengths. --fail-above then limits "
    "the growth of any function's share, in percentage points.",
    false};
static const struct option page_option = {
    "output", 'o', "FILE", "Write the comparison to this file as an HTML page. Implies --format html.", false};
static const struct option_group own_options = {"Comparing",
                                                (const struct option *const[]){&table_option, &gate_option,
                                                                               &shares_option, &page_option,
                                                                               &keep_private_option, NULL},
                                                &metric_options};

struct diff_job {
    struct call *call;
    struct read_session sessions[2];
    struct diff_side sides[2];
    const char *table;
    double threshold_pct;
    struct diff diff;
    struct table_printer printer;
};

static struct error *read_side(struct diff_job *job, int index, bool all_spans)
{
    size_t count;
    const struct request *requests = diff_side_requests(all_spans, &count);
    diff_side_init(&job->sides[index], job->call->heap);
    return read_session_run(&job->sessions[index], requests, count, diff_side_listener(&job->sides[index]));
}

static struct error *read_sides(struct diff_job *job)
{
    bool all_spans = job->table && strcmp(job->table, "spans") == 0;
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++)
        err = read_side(job, i, all_spans);
    if (err || all_spans || !diff_needs_spans(&job->sides[0], &job->sides[1]))
        return err;
    for (int i = 0; !err && i < 2; i++)
        err = read_side(job, i, true);
    return err;
}

static void match_redacted_names(struct diff_job *job)
{
    for (int i = 0; i < 2; i++)
        for (int kind = 0; job->sessions[i].discovery.saved_files.count && kind < DIFF_KINDS; kind++)
            for (int per_step = 0; per_step < 2; per_step++)
                adopt_unredacted_keys(&job->sides[i].figures[kind][per_step].keys,
                                      &job->sides[!i].figures[kind][per_step].keys);
}

// Whether the row options ask for a plain table rather than for the comparison's own layout.
static bool wants_rows(const struct table_printer *printer)
{
    return !format_is_for_people(printer->writer.format) || printer->key_count || printer->columns_given ||
           printer->has_pattern;
}

static struct bytes redacted_copy(struct heap *heap, const struct redactor *redactor, enum text_kind kind,
                                  struct bytes text, struct removals *removals)
{
    struct buffer out = {.heap = heap};
    return redact(redactor, kind, text, &out, removals);
}

// Markdown is for a pull request. `*doubt` may be null.
static void redact_for_markdown(struct diff_job *job, const char **doubt)
{
    struct heap *heap = job->call->heap;
    struct redactor redactor = redactor_of(heap, false);
    struct removals removals = {.seen.heap = heap};
    redactor_add_this_machine(&redactor);
    VEC_EACH (change, &job->diff.changes)
        redactor_learn(&redactor, TEXT_NAME, change->name);
    VEC_EACH (change, &job->diff.changes)
        change->name = redacted_copy(heap, &redactor, TEXT_NAME, change->name, &removals);
    if (*doubt)
        *doubt = heap_text(heap, redacted_copy(heap, &redactor, TEXT_PROSE, bytes_of(*doubt), &removals));
    note_removals(job->call->console, &removals);
}

static struct error *print(struct diff_job *job)
{
    struct console *console = job->call->console;
    struct table_printer *printer = &job->printer;
    struct error *err = table_printer_init(printer, job->call, diff_decl(&job->diff));
    if (err)
        return err;
    const char *doubt = diff_doubt(sides_by_path(job->sessions), &job->diff);
    if (printer->writer.format == FORMAT_MARKDOWN && !call_value(job->call, &keep_private_option))
        redact_for_markdown(job, &doubt);
    if (heap_failed(job->call->heap))
        return error_no_memory();
    if (!wants_rows(printer)) {
        if (doubt && printer->writer.format == FORMAT_MARKDOWN) { // its readers do not see standard error
            buffer_add_text(&console->out.text, "**Take care:** ");
            add_markdown_text(&console->out.text, bytes_of(doubt));
            buffer_add_text(&console->out.text, ".\n\n");
        }
        comparison_write(&job->diff, console->style, printer->writer.format == FORMAT_MARKDOWN,
                         printer->limit_given ? printer->limit : TOP_CHANGES, &console->out.text);
        return console_flush(console);
    }
    struct table rows;
    table_init(&rows, printer->writer.decl, job->call->heap);
    VEC_EACH (change, &job->diff.changes)
        diff_add_row(&job->diff, change, &rows);
    struct comparison_notes notes = comparison_notes_of(job->call->heap, &job->diff, console->error_style);
    if (!job->diff.per_step || job->diff.summed)
        console_note(console, "%s", notes.basis);
    VEC_EACH (caution, &notes.cautions)
        console_note(console, "%s", *caution);
    err = heap_failed(rows.heap) ? error_no_memory() : table_printer_add(printer, &rows);
    return err ? err : table_printer_finish(printer);
}

static struct error *compare(struct diff_job *job)
{
    struct call *call = job->call;
    int table = -1;
    if (call->operands.count != 2)
        return error_usage("diff needs two PATHs, BEFORE and AFTER, not %zu; a folder may hold many files",
                           call->operands.count);
    struct error *err = call_choice(call, &table_option, (struct texts){tables, COUNT_OF(tables)}, &table);
    job->table = table < 0 ? NULL : tables[table];
    const char *page = NULL;
    err = err ? err : diff_page_choose(call, call_value(call, &page_option), &page);
    err = err ? err : call_real(call, &gate_option, true, &job->threshold_pct);
    for (int i = 0; !err && i < 2; i++)
        err = read_session_open(&job->sessions[i], call, (struct texts){call->operands.items + i, 1});
    if (err)
        return err;
    bool gates = call_value(call, &gate_option), shares = call_value(call, &shares_option);
    if (are_experiments(job->sessions))
        return page || job->table || shares ? error_usage("two experiments are compared by their metrics, so --table, "
                                                          "--shares and HTML output do not apply")
                                            : diff_experiments(job->sessions, gates ? &job->threshold_pct : NULL);
    for (const struct option *const *option = metric_options.options; *option; option++)
        if (call_value(call, *option))
            return error_usage("--%s is for comparing two experiments", (*option)->name);
    if (shares && job->table && strcmp(job->table, "functions") != 0)
        return error_usage("--shares compares stack samples, so it does not go with --table %s", job->table);
    if ((err = read_sides(job)))
        return err;
    match_redacted_names(job);
    if (heap_failed(call->heap))
        return error_no_memory();
    if (shares && !(job->sides[0].unit && job->sides[1].unit))
        return error_usage("--shares needs stack samples on both sides");
    if ((err = diff_compare(call->heap, &job->sides[0], &job->sides[1],
                            (struct diff_options){shares ? "functions" : job->table, shares}, &job->diff)))
        return err;
    const char *doubt = diff_doubt(sides_by_path(job->sessions), &job->diff);
    if (doubt && !gates)
        console_warn(call->console, "%s", doubt);
    err = page ? diff_page_write(job->sessions, &job->diff, page, gates ? &job->threshold_pct : NULL) : print(job);
    if (!gates || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err); // `| head` must not make the gate pass
    return diff_gate(job->sessions, &job->diff, job->threshold_pct);
}

static struct error *run(struct call *call)
{
    struct diff_job job = {.call = call};
    struct error *err = compare(&job);
    table_printer_deinit(&job.printer);
    for (int i = 0; i < 2; i++)
        read_session_deinit(&job.sessions[i]);
    return err;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .purpose = "Shows what changed between two runs, and whether that is more than noise.",
    .about = "The runs may differ in their numbers of steps and workers. Where both mark steps, figures are means per "
             "step, and a change within three standard errors is noise. Stack samples are compared by weight, and "
             "experiments by their metrics.",
    .groups = {&own_options, &row_options, &read_session_options},
    .examples = {{"tracelode diff runs/before runs/after", "Whether a change helped, and where."},
                 {"tracelode diff baseline runs/new --fail-above 5 --format markdown",
                  "A gate for CI, with a comment for the pull request."}},
    .least_operands = 2,
    .run = run,
};
