// The `diff` command.
#include "cli/diff_experiments.h"
#include "cli/diff_gate.h"
#include "cli/diff_page.h"
#include "cli/presenter.h"
#include "cli/privacy.h"
#include "cli/read_session.h"
#include "compare/redacted.h"
#include "output/comparison.h"
#include "output/comparison_notes.h"
#include "output/escape.h"

enum { TOP_CHANGES = 6 };

static const char *const tables[] = {"operators", "kernels", "spans", "regions", "functions"};

static struct choice choose_compared(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(tables) ? tables[index] : NULL, NULL};
}

static const struct option table_option = {
    "table", 't', "NAME", "Only the rows of operators, kernels, spans, regions or functions.", false, choose_compared};
static const struct option gate_option = {"fail-above", 0, "PCT",
                                          "Exit with 3 if the whole grew by more than this and by more than the "
                                          "baseline's noise; of experiments, if a metric got that much worse.",
                                          false};
static const struct option shares_option = {
    "shares", 0, NULL,
    "Compare the functions' shares of the stack samples, for recordings of different lengths. --fail-above is then in "
    "points of any function's share.",
    false};
static const struct option page_option = {"output", 'o', "FILE",
                                          "Write a page there, as --format html does to standard output.", false};
static const struct option_group own_options = {"Comparing",
                                                (const struct option *const[]){&table_option, &gate_option,
                                                                               &shares_option, &page_option,
                                                                               &keep_private_option, NULL},
                                                &metric_options};

struct diffing {
    struct call *call;
    struct read_session sessions[2];
    struct diff_side sides[2];
    const char *table;
    double threshold_pct;
    struct diff diff;
    struct presenter presenter;
};

static struct error *read_side(struct diffing *d, int index, bool all_spans)
{
    size_t count;
    const struct request *requests = diff_side_requests(all_spans, &count);
    diff_side_init(&d->sides[index], d->call->heap);
    return read_session_run(&d->sessions[index], requests, count, diff_side_listener(&d->sides[index]));
}

static struct error *read_sides(struct diffing *d)
{
    bool all_spans = d->table && strcmp(d->table, "spans") == 0;
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++)
        err = read_side(d, i, all_spans);
    if (err || all_spans || !diff_needs_spans(&d->sides[0], &d->sides[1]))
        return err;
    for (int i = 0; !err && i < 2; i++)
        err = read_side(d, i, true);
    return err;
}

static void match_redacted_names(struct diffing *d)
{
    for (int i = 0; i < 2; i++)
        for (int kind = 0; d->sessions[i].discovery.saved_files.count && kind < DIFF_KINDS; kind++)
            for (int per_step = 0; per_step < 2; per_step++)
                adopt_unredacted_keys(&d->sides[i].figures[kind][per_step].keys,
                                      &d->sides[!i].figures[kind][per_step].keys);
}

// Whether the row options ask for a plain table rather than for the comparison's own layout.
static bool wants_rows(const struct presenter *presenter)
{
    return !format_is_for_people(presenter->writer.format) || presenter->key_count || presenter->columns_given ||
           presenter->has_pattern;
}

static struct error *print(struct diffing *d)
{
    struct console *console = d->call->console;
    struct presenter *presenter = &d->presenter;
    struct error *err = presenter_init(presenter, d->call, diff_decl(&d->diff));
    if (err)
        return err;
    if (!wants_rows(presenter)) {
        const char *doubt = diff_doubt(d->sessions, &d->diff);
        if (doubt && presenter->writer.format == FORMAT_MARKDOWN) { // its readers do not see standard error
            buffer_add_text(&console->out.text, "**Take care:** ");
            add_markdown_text(&console->out.text, bytes_of(doubt));
            buffer_add_text(&console->out.text, ".\n\n");
        }
        comparison_write(&d->diff, console->style, presenter->writer.format == FORMAT_MARKDOWN,
                         presenter->limit_given ? presenter->limit : TOP_CHANGES, &console->out.text);
        return console_flush(console);
    }
    struct table rows;
    table_init(&rows, presenter->writer.decl, d->call->heap);
    VEC_EACH (change, &d->diff.changes)
        diff_add_row(&d->diff, change, &rows);
    struct comparison_notes notes = comparison_notes_of(d->call->heap, &d->diff, console->error_style);
    if (!d->diff.per_step || d->diff.summed)
        console_note(console, "%s", notes.basis);
    VEC_EACH (caution, &notes.cautions)
        console_note(console, "%s", *caution);
    err = heap_failed(rows.heap) ? error_no_memory() : presenter_add(presenter, &rows);
    return err ? err : presenter_finish(presenter);
}

static struct error *compare(struct diffing *d)
{
    struct call *call = d->call;
    int table = -1;
    if (call->operands.count != 2)
        return error_usage("diff needs two PATHs, BEFORE and AFTER, not %zu; a folder may hold many files",
                           call->operands.count);
    struct error *err = call_choice(call, &table_option, (struct texts){tables, COUNT_OF(tables)}, &table);
    d->table = table < 0 ? NULL : tables[table];
    const char *page = NULL;
    err = err ? err : diff_page_choose(call, call_value(call, &page_option), &page);
    err = err ? err : call_real(call, &gate_option, true, &d->threshold_pct);
    for (int i = 0; !err && i < 2; i++)
        err = read_session_open(&d->sessions[i], call, (struct texts){call->operands.items + i, 1});
    if (err)
        return err;
    bool gates = call_value(call, &gate_option), shares = call_value(call, &shares_option);
    if (are_experiments(d->sessions))
        return page || d->table || shares
                   ? error_usage(
                         "two experiments are compared by their metrics, so without --table, --shares or a page")
                   : diff_experiments(d->sessions, gates ? &d->threshold_pct : NULL);
    for (const struct option *const *option = metric_options.options; *option; option++)
        if (call_value(call, *option))
            return error_usage("--%s is for comparing two experiments", (*option)->name);
    if (shares && d->table && strcmp(d->table, "functions") != 0)
        return error_usage("--shares compares stack samples, so it does not go with --table %s", d->table);
    if ((err = read_sides(d)))
        return err;
    match_redacted_names(d);
    if (heap_failed(call->heap))
        return error_no_memory();
    if (shares && !(d->sides[0].unit && d->sides[1].unit))
        return error_usage("--shares needs stack samples on both sides");
    if ((err = diff_compare(call->heap, &d->sides[0], &d->sides[1],
                            (struct diff_options){shares ? "functions" : d->table, shares}, &d->diff)))
        return err;
    const char *doubt = diff_doubt(d->sessions, &d->diff);
    if (doubt && !gates)
        console_warn(call->console, "%s", doubt);
    err = page ? diff_page_write(d->sessions, &d->diff, page) : print(d);
    if (!gates || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err); // `| head` must not open the gate
    return diff_gate(d->sessions, &d->diff, d->threshold_pct);
}

static struct error *run(struct call *call)
{
    struct diffing diffing = {.call = call};
    struct error *err = compare(&diffing);
    presenter_deinit(&diffing.presenter);
    for (int i = 0; i < 2; i++)
        read_session_deinit(&diffing.sessions[i]);
    return err;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .purpose = "Shows what changed between two runs, and tells change from noise.",
    .about =
        "The runs may differ in their numbers of steps and workers. Where both mark steps, figures are means for a "
        "step, and a change within three standard errors is noise. Stack samples are compared by weight, and "
        "experiments by their metrics.",
    .groups = {&own_options, &row_options, &read_session_options},
    .examples = {{"tracelode diff runs/before runs/after", "Whether a change helped, and where."},
                 {"tracelode diff baseline runs/new --fail-above 5 --format markdown",
                  "A gate for CI, with a comment for the pull request."}},
    .least_operands = 2,
    .run = run,
};
