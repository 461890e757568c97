// The sections for an experiment: what was measured, whether its subjects differ, and where.
#include "analyze/trials/comparisons.h"
#include "analyze/trials/metrics.h"
#include "output/summary/sections.h"
#include "output/verdicts.h"

enum { MOST_ROWS_IN_FULL = 16, MOST_CAUSES = 5, MOST_CAUTIONS = 6 };

// Shorter times are largely those of starting a process.
#define SHORTEST_RELIABLE_NS 5e6
// Without drift, the correlation of the values with their order exceeds this many standard errors once in 1000 times.
#define DRIFT_ERRORS 3.3

struct experiment_view {
    struct summary *summary;
    const struct table *runs, *metrics, *comparisons, *causes;
    bool many_devices, many_browsers;
    struct strpool leading; // the profiler and name of each profiler's first metric
};

static bool is_condition(const struct table *table, int64_t profiler)
{
    return bytes_is(table_text(table, profiler), TRIAL_CONDITIONS);
}

static enum direction direction_of(const struct table *table, int64_t profiler, int64_t metric)
{
    return metric_direction(table_text(table, profiler), table_text(table, metric));
}

static struct bytes metric_key(const struct experiment_view *view, const struct table *table, int64_t profiler,
                               int64_t metric)
{
    return bytes_of(
        heap_format(view->summary->heap, "%s\n%s", table_text(table, profiler).data, table_text(table, metric).data));
}

static bool leads(const struct experiment_view *view, const struct table *table, int64_t profiler, int64_t metric)
{
    return strpool_find(&view->leading, metric_key(view, table, profiler, metric));
}

static void scan_metrics(struct experiment_view *view)
{
    const struct metrics_row *first = NULL, *previous = NULL;
    TABLE_EACH (const struct metrics_row, row, view->metrics) {
        first = first ? first : row;
        view->many_devices |= row->device != first->device;
        view->many_browsers |= row->browser != first->browser;
        if ((!previous || row->profiler != previous->profiler) && !is_condition(view->metrics, row->profiler))
            strpool_intern(&view->leading, metric_key(view, view->metrics, row->profiler, row->metric));
        previous = row;
    }
}

static const char *variant_name(const struct experiment_view *view, const struct table *table, int64_t subject,
                                int64_t browser, int64_t device)
{
    struct buffer name = {.heap = view->summary->heap};
    text_add_printable(&name, table_text(table, subject));
    buffer_repeat(&name, " in ", view->many_browsers);
    text_add_printable(&name, table_text(table, view->many_browsers ? browser : UNKNOWN));
    buffer_repeat(&name, " on ", view->many_devices);
    text_add_printable(&name, table_text(table, view->many_devices ? device : UNKNOWN));
    return buffer_text(&name);
}

static void write_paragraph(struct summary *summary, const char *text)
{
    buffer_add_text(summary->out, "  ");
    text_add_wrapped(summary->out, summary->style, bytes_of(text), 2);
}

static void write_headline(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    struct map subjects = {.heap = summary->heap}, runs = {.heap = summary->heap};
    int64_t failed = 0;
    TABLE_EACH (const struct runs_row, row, view->runs) {
        *map_at(&subjects, (uint64_t)row->subject) = true;
        if (!(*map_at(&runs, map_pair((uint32_t)row->worker, (uint32_t)row->run_id) + 1))++)
            failed += !bytes_is_caseless(table_text(view->runs, row->status), TRIAL_OK);
    }
    const char *dot = style_pick(summary->style, " · ", " | ");
    style_ink(summary->style, INK_BOLD, summary->out);
    text_add_printable(summary->out, bytes_of(summary->result->run->name));
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_format(summary->out, "%sexperiment%s", dot, dot);
    add_counted(summary->out, (int64_t)subjects.count, "subject");
    buffer_add_text(summary->out, dot);
    add_counted(summary->out, (int64_t)runs.count, "run");
    if (failed)
        buffer_format(summary->out, ", of which %lld failed", (long long)failed);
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
    grid_add_cell(grid, bytes_of(variant_name(view, view->metrics, row->subject, row->browser, row->device)));
}

static void write_distributions(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    const struct table *table = view->metrics;
    size_t outcome_count = 0;
    TABLE_EACH (const struct metrics_row, row, table)
        outcome_count += !is_condition(table, row->profiler);
    if (!outcome_count) {
        buffer_add_char(summary->out, '\n');
        write_paragraph(summary, "No profiler gave a value, so there is nothing to compare.");
        return;
    }
    struct grid grid = summary_grid(summary);
    const char *headings[] = {"runs", "median", "mean", style_pick(summary->style, "± 95%", "+/- 95%"), "min", "max"};
    grid_add_column(&grid, "", FIT_TEXT);
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        grid_add_column(&grid, headings[i], FIT_FIGURE);
    grid_add_column(&grid, "subject", FIT_TEXT);
    const struct metrics_row *previous = NULL;
    TABLE_EACH (const struct metrics_row, row, table) {
        if (is_condition(table, row->profiler) ||
            (outcome_count > MOST_ROWS_IN_FULL && !leads(view, table, row->profiler, row->metric)))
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

static bool differs(const struct table *table, const struct comparisons_row *row)
{
    return bytes_is(table_text(table, row->verdict), VERDICT_DIFFERS);
}

// The causes that point the way of the verdict, from the largest. Their table falls by change.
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
    int64_t largest_ns = 0;
    for (size_t i = 0, shown = 0; i < table->row_count && shown < MOST_CAUSES; i++) {
        const struct causes_row *row = table_row(table, slower ? i : table->row_count - 1 - i);
        int64_t change_ns = slower ? row->change_ns : -row->change_ns;
        if (!bytes_equal(table_text(table, row->subject), table_text(view->comparisons, verdict->subject)) ||
            change_ns <= max_i64(row->noise_ns, largest_ns / 20))
            continue;
        largest_ns = max_i64(largest_ns, change_ns);
        buffer_repeat(&summary->cell, "+", slower);
        summary_duration(summary, &grid, row->change_ns);
        summary_duration(summary, &grid, row->baseline_ns);
        summary_duration(summary, &grid, row->subject_ns);
        grid_add_cell(&grid, table_text(table, row->name));
        shown++;
    }
    buffer_add_char(summary->out, '\n');
    if (largest_ns)
        grid_write(&grid, summary->out);
    else
        write_paragraph(summary, "  No function or operator changed by more than its noise.");
}

// The rows of one subject, browser and device against one baseline.
struct verdict_group {
    VEC(const struct comparisons_row *) rows;
};

static void write_group(const struct experiment_view *view, const struct verdict_group *group)
{
    struct summary *summary = view->summary;
    const struct table *table = view->comparisons;
    const struct comparisons_row *first = group->rows.items[0], *slowed = NULL;
    struct grid grid = summary_grid(summary);
    grid.indent = 4;
    verdicts_start_grid(&grid, "baseline", "this");
    VEC_EACH (each, &group->rows) {
        const struct comparisons_row *row = *each;
        if (table->row_count <= MOST_ROWS_IN_FULL / 2 || row == first ||
            leads(view, table, row->profiler, row->metric) ||
            (differs(table, row) && table->row_count <= MOST_ROWS_IN_FULL) ||
            bytes_is(table_text(table, row->outcome), OUTCOME_WORSE))
            verdicts_add_to_grid(&grid, table, row);
        if (!slowed && differs(table, row) && bytes_is(table_text(table, row->unit), "ns") &&
            direction_of(table, row->profiler, row->metric) == DIRECTION_LOWER)
            slowed = row;
    }
    struct buffer line = {.heap = summary->heap};
    buffer_format(&line, "%s  against  ", variant_name(view, table, first->subject, first->browser, first->device));
    text_add_printable(&line, table_text(table, first->baseline));
    write_paragraph(summary, buffer_text(&line));
    grid_write(&grid, summary->out);
    if (slowed && view->causes->row_count)
        write_causes(view, slowed);
}

static void write_verdicts(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    struct strpool keys = {.heap = summary->heap};
    struct map numbers = {.heap = summary->heap};
    VEC(struct verdict_group) groups = {0};
    const struct comparisons_row *too_few = NULL;
    TABLE_EACH (const struct comparisons_row, row, view->comparisons) {
        int64_t key[] = {row->worker, row->subject, row->browser, row->device, row->baseline};
        struct verdict_group *group = map_item(&numbers, strpool_intern(&keys, (struct bytes){(char *)key, sizeof key}),
                                               &groups, (struct verdict_group){0});
        if (!group || !vec_push(summary->heap, &group->rows, row))
            return;
        too_few = !too_few && !row->enough_runs ? row : too_few;
    }
    if (!groups.count)
        return;
    size_t count = view->comparisons->row_count;
    summary_heading(summary, "Verdicts",
                    count == 1 ? "ratios of medians"
                               : heap_format(summary->heap, "ratios of medians; p allows for %zu comparisons", count));
    VEC_EACH (group, &groups) {
        buffer_repeat(summary->out, "\n", group != groups.items);
        write_group(view, group);
    }
    if (too_few)
        write_paragraph(
            summary, heap_format(summary->heap,
                                 "Too few runs: %lld against %lld cannot reach p < 0.05 here, however large the gap.",
                                 (long long)too_few->runs, (long long)too_few->baseline_runs));
}

// ---- What may mislead

static const char *caution_of(const struct experiment_view *view, const struct metrics_row *row)
{
    struct heap *heap = view->summary->heap;
    struct bytes metric = table_text(view->metrics, row->metric);
    double drift = cell_real(row->drift);
    if (is_condition(view->metrics, row->profiler))
        return bytes_is(metric, "thermal_status") && cell_real(row->max) > 0 ? "the device was throttled by heat."
                                                                             : NULL;
    if (!leads(view, view->metrics, row->profiler, row->metric))
        return NULL;
    if (bytes_is(metric, "wall_ns") && cell_real(row->median) < SHORTEST_RELIABLE_NS)
        return "it takes under 5 ms, much of which is the start of a process.";
    if (row->slow_first)
        return heap_format(heap, "the first run is far %s the rest; a warm-up would fill the caches.",
                           direction_of(view->metrics, row->profiler, row->metric) == DIRECTION_HIGHER ? "below"
                                                                                                       : "above");
    if (fabs(drift) * sqrt((double)row->runs - 1) > DRIFT_ERRORS && fabs(drift) > 0.3)
        return heap_format(heap, "its values %s from run to run.", drift > 0 ? "rise" : "fall");
    if (row->outliers)
        return heap_format(heap, "%lld of %lld runs are outliers, and were kept; something else may have been running.",
                           (long long)row->outliers, (long long)row->runs);
    return NULL;
}

static void write_cautions(const struct experiment_view *view)
{
    struct summary *summary = view->summary;
    size_t count = 0;
    TABLE_EACH (const struct metrics_row, row, view->metrics) {
        const char *caution = caution_of(view, row);
        if (!caution || count++ >= MOST_CAUTIONS)
            continue;
        if (count == 1)
            summary_heading(summary, "Take care", "");
        const char *name = variant_name(view, view->metrics, row->subject, row->browser, row->device);
        write_paragraph(summary, heap_format(summary->heap, "%s: %s", name, caution));
    }
    if (count > MOST_CAUTIONS)
        write_paragraph(summary, heap_format(summary->heap, "And %zu more.", count - MOST_CAUTIONS));
}

bool summary_is_experiment(const struct summary *summary)
{
    return summary->result->worker_count == 1 && summary_table(summary, &runs_analysis, DELIVER_ROWS)->row_count;
}

void summary_experiment(struct summary *summary)
{
    struct experiment_view view = {summary,
                                   summary_table(summary, &runs_analysis, DELIVER_ROWS),
                                   summary_table(summary, &metrics_analysis, DELIVER_ROWS),
                                   summary_table(summary, &comparisons_analysis, DELIVER_ROWS),
                                   summary_table(summary, &causes_analysis, DELIVER_ROWS),
                                   .leading.heap = summary->heap};
    if (!view.runs->row_count)
        return;
    scan_metrics(&view);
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
