// An experiment as a comment on a pull request: the verdicts, a table for each profiler's first metric, and the other
// metrics folded away.
#include "output/summary/experiment_view.h"

#include "output/escape.h"

enum { MOST_CAUTIONS = 6, LONGEST_CAUSE = 100 };

// In a code span nothing is markup, a link or a mention. Its fence is longer than any run of backticks in it.
static void add_code(struct buffer *out, struct bytes text)
{
    if (!text.size)
        return;
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < text.size; i++)
        fence = max_size(fence, (run = text.data[i] == '`' ? run + 1 : 0) + 1);
    buffer_repeat(out, "`", fence);
    buffer_repeat(out, " ", fence > 1);
    text_add_printable(out, text);
    buffer_repeat(out, " ", fence > 1);
    buffer_repeat(out, "`", fence);
}

// Ends a cell with the summary's `cell`, which is Markdown already. A bar would end it early even in a code span.
static void take_cell(struct summary *summary)
{
    buffer_add_text(summary->out, "| ");
    VEC_EACH (c, &summary->cell) {
        buffer_repeat(summary->out, "\\", *c == '|');
        buffer_add_char(summary->out, *c);
    }
    buffer_add_char(summary->out, ' ');
    summary->cell.count = 0;
}

static void write_list(struct buffer *out, struct sentences sentences, size_t most)
{
    for (size_t i = 0; i < min_size(sentences.count, most); i++)
        buffer_format(out, "- %s\n", sentences.items[i]);
    if (sentences.count > most)
        buffer_format(out, "- And %zu more.\n", sentences.count - most);
    buffer_repeat(out, "\n", sentences.count > 0);
}

// ---- A table for each metric

struct metric_tables {
    const struct experiment_view *view;
    struct strpool keys;
    struct map comparisons; // by the id of a series' key: the row's index, plus 1
    bool names_baselines;   // since there are several
};

static uint32_t key_of(struct metric_tables *tables, const struct table *table, const int64_t cells[5])
{
    CLEANUP(buffer_deinit) struct buffer key = {.heap = tables->keys.heap};
    for (size_t i = 0; i < 5; i++) {
        buffer_add(&key, table_text(table, cells[i]));
        buffer_add_char(&key, '\0');
    }
    return strpool_intern(&tables->keys, buffer_bytes(&key));
}

#define KEY_OF(tables, table, row) \
    key_of(tables, table, (int64_t[]){(row)->profiler, (row)->metric, (row)->device, (row)->subject, (row)->browser})

static void index_comparisons(struct metric_tables *tables)
{
    const struct table *table = tables->view->comparisons;
    const struct comparisons_row *first = table_first_row(table);
    TABLE_EACH (const struct comparisons_row, row, table) {
        *map_at(&tables->comparisons, KEY_OF(tables, table, row)) = (uint64_t)(row - first) + 1;
        tables->names_baselines |= row->baseline != first->baseline;
    }
}

static void write_heading(const struct metric_tables *tables, const struct metrics_row *row)
{
    const struct experiment_view *view = tables->view;
    struct summary *summary = view->summary;
    struct buffer *out = summary->out, name = {.heap = summary->heap};
    bool compares = view->comparisons->row_count;
    buffer_add_text(out, "| Subject ");
    VEC_EACH (parameter, &view->parameters.strings) {
        buffer_add_text(out, "| ");
        add_markdown_text(out, *parameter);
        buffer_add_char(out, ' ');
    }
    add_metric_name(&name, table_text(view->metrics, row->profiler), table_text(view->metrics, row->metric));
    buffer_add_text(out, "| Median ");
    add_markdown_text(out, buffer_bytes(&name));
    buffer_format(out, " | Mean ± σ | Min … max | Runs %s%s|\n|---", tables->names_baselines ? "| Against " : "",
                  compares ? "| Ratio (95% interval) | Verdict " : "");
    buffer_repeat(out, "|---", view->parameters.strings.count);
    buffer_format(out, "|--:|--:|--:|--:%s%s|\n", tables->names_baselines ? "|---" : "", compares ? "|--:|---" : "");
}

// `row` is null for a subject that is compared with none.
static void write_comparison(const struct metric_tables *tables, const struct comparisons_row *row, bool has_values)
{
    const struct table *table = tables->view->comparisons;
    struct summary *summary = tables->view->summary;
    struct buffer *cell = &summary->cell;
    if (tables->names_baselines) {
        add_code(cell, table_text(table, row ? row->baseline : UNKNOWN));
        take_cell(summary);
    }
    if (row)
        add_verdict_ratio(cell, summary->style, row->ratio, row->ratio);
    if (row && row->ratio_low != UNKNOWN) {
        buffer_add_text(cell, " (");
        add_verdict_ratio(cell, summary->style, row->ratio_low, row->ratio);
        buffer_add_text(cell, " to ");
        add_verdict_ratio(cell, summary->style, row->ratio_high, row->ratio);
        buffer_add_char(cell, ')');
    }
    take_cell(summary);
    if (row && view_differs(tables->view, row)) {
        struct bytes word = table_text(table, row->outcome == UNKNOWN ? row->verdict : row->outcome);
        if (bytes_is(table_text(table, row->metric), "wall_ns"))
            word = bytes_of(bytes_is(word, OUTCOME_WORSE) ? "slower" : "faster");
        buffer_add_text(cell, "**");
        add_markdown_text(cell, word);
        buffer_add_text(cell, "**");
    } else {
        buffer_add_text(cell, row ? VERDICT_NOT_SHOWN : has_values ? "baseline" : "every run failed");
    }
    take_cell(summary);
}

static void write_pair(struct summary *summary, struct bytes unit, int64_t first, const char *between, int64_t second)
{
    add_metric_value(&summary->cell, summary->style, unit, first);
    buffer_repeat(&summary->cell, between, second != UNKNOWN);
    add_metric_value(&summary->cell, summary->style, unit, second);
    take_cell(summary);
}

static void write_row(struct metric_tables *tables, const struct metrics_row *row)
{
    const struct experiment_view *view = tables->view;
    struct summary *summary = view->summary;
    struct bytes unit = table_text(view->metrics, row->unit);
    buffer_add_text(&summary->cell, view_command(view, row));
    take_cell(summary);
    for (size_t i = 0; i < view->parameters.strings.count; i++) {
        add_code(&summary->cell, view_parameter(view, row, i));
        take_cell(summary);
    }
    write_pair(summary, unit, row->median, "", UNKNOWN);
    write_pair(summary, unit, row->mean, " ± ", row->stddev);
    write_pair(summary, unit, row->min, " … ", row->max);
    add_count(&summary->cell, row->runs);
    take_cell(summary);
    uint64_t number = map_get(&tables->comparisons, KEY_OF(tables, view->metrics, row));
    if (view->comparisons->row_count)
        write_comparison(tables, number ? table_row(view->comparisons, number - 1) : NULL, row->runs > 0);
    buffer_add_text(summary->out, "|\n");
}

// Returns whether there was any. `opening` goes before the first.
static bool write_tables(struct metric_tables *tables, bool leading, const char *opening)
{
    const struct experiment_view *view = tables->view;
    struct buffer *out = view->summary->out;
    const struct metrics_row *previous = NULL;
    TABLE_EACH (const struct metrics_row, row, view->metrics) {
        if (view_is_condition(view->metrics, row->profiler) ||
            view_leads(view, view->metrics, row->profiler, row->metric) != leading)
            continue;
        if (!previous || row->metric != previous->metric || row->profiler != previous->profiler) {
            buffer_add_text(out, previous ? "\n" : opening);
            write_heading(tables, row);
        }
        write_row(tables, previous = row);
    }
    buffer_repeat(out, "\n", previous != NULL);
    return previous;
}

// ---- The whole

static void write_causes(const struct experiment_view *view, const struct comparisons_row *verdict)
{
    struct summary *summary = view->summary;
    const struct causes_row *causes[MOST_CAUSES];
    size_t count = verdict ? view_causes(view, verdict, causes) : 0;
    if (!count)
        return;
    bool slower = cell_real(verdict->cliffs_delta) > 0;
    buffer_format(&summary->cell, "Where %s %s time",
                  view_name(view, view->comparisons, verdict->subject, verdict->browser, verdict->device),
                  slower ? "loses" : "saves");
    take_cell(summary);
    buffer_add_text(summary->out, "| Change | Baseline | This |\n|---|--:|--:|--:|\n");
    for (size_t i = 0; i < count; i++) {
        struct buffer name = {.heap = summary->heap}, shortened = {.heap = summary->heap};
        text_add_printable(&name, table_text(view->causes, causes[i]->name));
        name_add_shortened(&shortened, summary->style, buffer_bytes(&name), LONGEST_CAUSE);
        add_code(&summary->cell, buffer_bytes(&shortened));
        take_cell(summary);
        buffer_repeat(&summary->cell, "+", slower);
        const int64_t times_ns[] = {causes[i]->change_ns, causes[i]->baseline_ns, causes[i]->subject_ns};
        for (size_t k = 0; k < COUNT_OF(times_ns); k++) {
            add_duration(&summary->cell, summary->style, times_ns[k]);
            take_cell(summary);
        }
        buffer_add_text(summary->out, "|\n");
    }
    buffer_add_char(summary->out, '\n');
}

void summary_experiment_markdown(struct summary *summary)
{
    struct buffer *out = summary->out;
    struct experiment_view view;
    view_init(&view, summary, add_code);
    struct metric_tables tables = {&view, .keys.heap = summary->heap, .comparisons.heap = summary->heap};
    index_comparisons(&tables);
    write_list(out, view_verdicts(&view), SIZE_MAX);
    if (!write_tables(&tables, true, ""))
        buffer_add_text(out, NOTHING_MEASURED "\n\n");
    VEC_EACH (group, &view.groups)
        write_causes(&view, view_explained(&view, group));
    struct sentences cautions = view_cautions(&view);
    buffer_repeat(out, "**Take care**\n\n", cautions.count > 0);
    write_list(out, cautions, MOST_CAUTIONS);
    if (write_tables(&tables, false, "<details><summary>Other metrics</summary>\n\n"))
        buffer_add_text(out, "</details>\n\n");
    view_add_counts(&view, ", ", out);
    buffer_add_text(out, view.groups.count ? ". Ratios are of medians. A verdict needs p < 0.05 in the Mann-Whitney "
                                             "test, adjusted for the number of comparisons.\n"
                                           : ".\n");
}
