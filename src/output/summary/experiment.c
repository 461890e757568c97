// The sections for an experiment in a terminal: what was measured, whether its subjects differ, and where.
#include "output/summary/experiment_view.h"

enum { MOST_ROWS_IN_FULL = 16, MOST_CAUTIONS = 6 };

static void write_paragraph(struct summary *summary, const char *text)
{
    buffer_add_text(summary->out, "  ");
    text_add_wrapped(summary->out, summary->style, bytes_of(text), 2);
}

static void write_headline(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    const char *dot = style_pick(summary->style, " · ", " | ");
    style_ink(summary->style, INK_BOLD, summary->out);
    text_add_printable(summary->out, bytes_of(summary->result->run->name));
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_format(summary->out, "%sexperiment%s", dot, dot);
    view_add_counts(view, dot, summary->out);
    buffer_add_char(summary->out, '\n');
}

// ---- Distributions

static void add_distribution(const struct experiment_view *view, struct grid *grid, const struct metrics_row *row)
{
    struct summary *summary = view->summary;
    struct bytes unit = table_text(view->metrics, row->unit);
    int64_t margin = real_cell(cell_real(row->mean_high) - cell_real(row->mean));
    int64_t figures[] = {row->median, row->mean, margin, row->min, row->max};
    add_count(&summary->cell, row->runs);
    grid_take_cell(grid, &summary->cell);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        add_metric_value(&summary->cell, summary->style, unit, figures[i]);
        grid_take_cell(grid, &summary->cell);
    }
    grid_add_cell(grid, bytes_of(view_command(view, row)));
    for (size_t i = 0; i < view->parameters.strings.count; i++)
        grid_add_cell(grid, view_parameter(view, row, i));
}

static void write_distributions(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    const struct table *table = view->metrics;
    size_t outcome_count = view_outcome_count(view);
    if (!outcome_count) {
        buffer_add_char(summary->out, '\n');
        write_paragraph(summary, NOTHING_MEASURED);
        return;
    }
    struct grid grid = summary_grid(summary);
    const char *headings[] = {"runs", "median", "mean", style_pick(summary->style, "± 95%", "+/- 95%"), "min", "max"};
    grid_add_column(&grid, "", FIT_TEXT);
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        grid_add_column(&grid, headings[i], FIT_FIGURE);
    grid_add_column(&grid, "subject", FIT_TEXT);
    VEC_EACH (name, &view->parameters.strings) {
        struct buffer heading = {.heap = summary->heap};
        text_add_printable(&heading, *name);
        grid_add_column(&grid, buffer_text(&heading), FIT_TEXT);
    }
    const struct metrics_row *previous = NULL;
    TABLE_EACH (const struct metrics_row, row, table) {
        if (view_is_condition(table, row->profiler) ||
            (outcome_count > MOST_ROWS_IN_FULL && !view_leads(view, table, row->profiler, row->metric)))
            continue;
        if (!previous || row->metric != previous->metric || row->profiler != previous->profiler)
            add_metric_name(&summary->cell, table_text(table, row->profiler), table_text(table, row->metric));
        grid_take_cell(&grid, &summary->cell);
        add_distribution(view, &grid, previous = row);
    }
    summary_heading(summary, "Measurements", "one value from each run");
    grid_write(&grid, summary->out);
}

// ---- Verdicts

static void write_causes(const struct experiment_view *view, const struct comparisons_row *verdict)
{
    struct summary *summary = view->summary;
    const struct table *table = view->causes;
    bool slower = cell_real(verdict->cliffs_delta) > 0;
    struct grid grid = summary_grid(summary);
    grid.indent = 4;
    grid_add_column(&grid, "change", FIT_FIGURE);
    grid_add_column(&grid, "baseline", FIT_FIGURE);
    grid_add_column(&grid, "this", FIT_FIGURE);
    grid_add_column(&grid, slower ? "where the time is lost" : "where the time is saved", FIT_NAME);
    const struct causes_row *causes[MOST_CAUSES];
    size_t count = view_causes(view, verdict, causes);
    for (size_t i = 0; i < count; i++) {
        const struct causes_row *row = causes[i];
        buffer_repeat(&summary->cell, "+", slower);
        summary_duration(summary, &grid, row->change_ns);
        summary_duration(summary, &grid, row->baseline_ns);
        summary_duration(summary, &grid, row->subject_ns);
        grid_add_cell(&grid, table_text(table, row->name));
    }
    buffer_add_char(summary->out, '\n');
    if (count)
        grid_write(&grid, summary->out);
    else
        write_paragraph(summary, "  No function or operator changed by more than its noise.");
}

static void write_group(const struct experiment_view *view, const struct verdict_group *group)
{
    struct summary *summary = view->summary;
    const struct table *table = view->comparisons;
    const struct comparisons_row *first = group->rows.items[0], *slowed = view_explained(view, group);
    struct grid grid = summary_grid(summary);
    grid.indent = 4;
    verdicts_start_grid(&grid, "baseline", "this");
    VEC_EACH (each, &group->rows) {
        const struct comparisons_row *row = *each;
        if (table->row_count <= MOST_ROWS_IN_FULL / 2 || row == first ||
            view_leads(view, table, row->profiler, row->metric) ||
            (view_differs(view, row) && table->row_count <= MOST_ROWS_IN_FULL) ||
            bytes_is(table_text(table, row->outcome), OUTCOME_WORSE))
            verdicts_add_to_grid(&grid, table, row);
    }
    struct buffer line = {.heap = summary->heap};
    buffer_format(&line, "%s  against  ", view_name(view, table, first->subject, first->browser, first->device));
    text_add_printable(&line, table_text(table, first->baseline));
    write_paragraph(summary, buffer_text(&line));
    grid_write(&grid, summary->out);
    if (slowed)
        write_causes(view, slowed);
}

static void write_verdicts(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    size_t count = view->comparisons->row_count;
    if (!view->groups.count)
        return;
    summary_heading(summary, "Comparisons",
                    count == 1
                        ? "ratios of medians"
                        : heap_format(summary->heap, "ratios of medians; p is adjusted for %zu comparisons", count));
    VEC_EACH (group, &view->groups) {
        buffer_repeat(summary->out, "\n", group != view->groups.items);
        write_group(view, group);
    }
    summary_heading(summary, "Verdicts", "");
    struct sentences verdicts = view_verdicts(view);
    VEC_EACH (verdict, &verdicts)
        write_paragraph(summary, *verdict);
}

static void write_cautions(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    struct sentences cautions = view_cautions(view);
    if (cautions.count)
        summary_heading(summary, "Take care", "");
    for (size_t i = 0; i < min_size(cautions.count, MOST_CAUTIONS); i++)
        write_paragraph(summary, cautions.items[i]);
    if (cautions.count > MOST_CAUTIONS)
        write_paragraph(summary, heap_format(summary->heap, "And %zu more.", cautions.count - MOST_CAUTIONS));
}

bool summary_is_experiment(const struct summary *summary)
{
    return summary->result->worker_count == 1 && summary_table(summary, &runs_analysis, DELIVER_ROWS)->row_count;
}

void summary_experiment(struct summary *summary)
{
    struct experiment_view view;
    view_init(&view, summary, text_add_printable);
    if (!view.runs->row_count)
        return;
    if (summary_is_experiment(summary))
        write_headline(&view);
    write_distributions(&view);
    write_verdicts(&view);
    write_cautions(&view);
    if (view.causes->row_count)
        summary_suggest(summary, "table causes", "", "every function and operator");
    summary_suggest(summary, view.comparisons->row_count ? "table comparisons" : "table metrics", "", "every metric");
    summary_suggest(summary, "table runs", "--format csv", "every value");
}
