// The `diff` command.
#include "cli/diff_experiments.h"
#include "cli/diff_page.h"
#include "cli/presenter.h"
#include "cli/reading.h"
#include "output/comparison.h"

enum { TOP_CHANGES = 6 };

static const char *const tables[] = {"operators", "kernels", "spans", "regions", "functions"};

static struct choice choose_compared(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(tables) ? tables[index] : NULL, NULL};
}

static const struct option table_option = {
    "table", 't', "NAME", "Only the rows of operators, kernels, spans, regions or functions.", false, choose_compared};
static const struct option gate_option = {
    "fail-above", 0, "PCT",
    "Exit with 3 if the whole grew by more than this and its noise; for stack samples, if any function's share grew by "
    "that many points.",
    false};
static const struct option page_option = {"output", 'o', "FILE",
                                          "Write a page there, as --format html does to standard output.", false};
static const struct option_group own_options = {
    "Comparing", (const struct option *const[]){&table_option, &gate_option, &page_option, NULL}};

struct diffing {
    struct call *call;
    struct reading readings[2];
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
    return reading_run(&d->readings[index], requests, count, diff_side_listener(&d->sides[index]));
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
    struct error *err = presenter_init(presenter, d->call, diff_decl(d->diff.kind));
    if (err)
        return err;
    if (!wants_rows(presenter)) {
        comparison_write(&d->diff, console->style, presenter->writer.format == FORMAT_MARKDOWN,
                         presenter->limit_given ? presenter->limit : TOP_CHANGES, &console->out.text);
        return console_flush(console);
    }
    struct table rows;
    table_init(&rows, presenter->writer.decl, d->call->heap);
    diff_add_rows(&d->diff, &rows);
    if (!d->diff.per_step && d->diff.kind != DIFF_FUNCTIONS)
        console_note(console, "the figures are totals, so both runs must do the same work, and noise cannot be judged");
    err = heap_failed(rows.heap) ? error_no_memory() : presenter_add(presenter, &rows);
    return err ? err : presenter_finish(presenter);
}

// Why a change could hide in a side, or null.
static const char *doubt_of(const struct diffing *d)
{
    for (size_t i = 0; i < COUNT_OF(d->readings); i++) {
        const char *path = d->readings[i].paths.items[0];
        size_t run_count = d->readings[i].discovery.runs.count;
        if (run_count > 1)
            return heap_format(
                d->call->heap,
                "%s holds %zu runs, and only the slowest of their workers counts; choose one with --run, "
                "or join them with --one-run",
                path, run_count);
        if (diff_leaves_out(&d->diff, &d->sides[i]))
            return heap_format(
                d->call->heap,
                "%s holds several kinds of input, of which one is compared; choose with --worker or --exclude", path);
    }
    return NULL;
}

static struct error *judge(struct diffing *d)
{
    const struct change *tripping;
    if (d->readings[0].unread_count || d->readings[1].unread_count)
        return error_new("--fail-above cannot pass, as a worker could not be read");
    for (size_t i = 0; i < COUNT_OF(d->readings); i++)
        if (d->readings[i].warning_counts[NOTICE_stream_incomplete] >= d->readings[i].worker_count)
            return error_new("--fail-above cannot pass, as a run was killed, which makes it look quick");
    struct error *err = diff_gate(&d->diff, d->threshold_pct, &tripping);
    if (err || !tripping)
        return err || !doubt_of(d) ? err : error_new("--fail-above cannot pass, as %s", doubt_of(d));
    struct buffer text = {.heap = d->call->heap};
    buffer_format(&text, "%s%.*s grew by ",
                  tripping->table    ? "the share of "
                  : d->diff.per_step ? "a step"
                                     : "the run",
                  BYTES_ARG(tripping->name));
    add_change(&text, d->call->console->error_style, &d->diff, tripping);
    buffer_format(&text, ", which is above --fail-above %g", d->threshold_pct);
    console_error(d->call->console, buffer_text(&text));
    d->call->status = d->call->status ? d->call->status : EXIT_TRIPPED;
    return NULL;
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
        err = reading_open(&d->readings[i], call, (struct texts){call->operands.items + i, 1});
    if (!err && are_experiments(d->readings))
        return page || d->table
                   ? error_usage("two experiments are compared by their metrics, so without --table or a page")
                   : diff_experiments(d->readings, call_value(call, &gate_option) ? &d->threshold_pct : NULL);
    err = err ? err : read_sides(d);
    err = err ? err : diff_compare(call->heap, &d->sides[0], &d->sides[1], d->table, &d->diff);
    if (!err && doubt_of(d) && !call_value(call, &gate_option))
        console_warn(call->console, "%s", doubt_of(d));
    err = err ? err : page ? diff_page_write(d->readings, &d->diff, page) : print(d);
    if (!call_value(call, &gate_option) || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err); // `| head` must not open the gate
    return judge(d);
}

static struct error *run(struct call *call)
{
    struct diffing diffing = {.call = call};
    struct error *err = compare(&diffing);
    presenter_deinit(&diffing.presenter);
    for (int i = 0; i < 2; i++)
        reading_deinit(&diffing.readings[i]);
    return err;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .purpose = "Shows what changed between two runs, and tells change from noise.",
    .about =
        "The runs may differ in their numbers of steps and workers. Where both mark steps, figures are means for a "
        "step, and a change within three standard errors is noise.",
    .groups = {&own_options, &row_options, &reading_options},
    .examples = {{"tracelode diff runs/before runs/after", "Whether a change helped, and where."},
                 {"tracelode diff baseline runs/new --fail-above 5 --format markdown",
                  "A gate for CI, with a comment for the pull request."}},
    .least_operands = 2,
    .run = run,
};
