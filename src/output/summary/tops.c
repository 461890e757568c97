// The lists of the largest operators, kernels and spans. Those of operators and kernels are of the same typical step as
// the sections above them, on one worker or device.
#include "analyze/spans/spans.h"
#include "analyze/steps/step_work.h"
#include "analyze/steps/steps.h"
#include "output/summary/sections.h"

enum { TOP_ROWS = 5, TOP_ROWS_ALONE = 12 };

enum figure_kind {
    FIGURE_AS_IT_IS,
    FIGURE_ON_HOSTS,   // summed over the workers
    FIGURE_ON_DEVICES, // summed over their devices
    FIGURE_CALLS,      // of all counted steps, summed as the list's first figure is
};

struct top_figure {
    const char *column, *heading;
    enum figure_kind kind;
};

// The largest rows of a run's merged table.
struct top_list {
    const struct analysis *analysis;
    const char *title, *measure;  // such as "Top kernels" and "device time"
    struct top_figure figures[3]; // the first gives the order and the shares; one without a column ends them
    const char *options;          // of the `table` command that shows all the rows
    const char *purpose;          // of that command
};

// What the merged tables are sums over.
struct divisors {
    int64_t workers, devices;
    int64_t steps; // of all workers
};

static struct divisors divisors_of(const struct summary *summary)
{
    const struct table *means = summary_table(summary, &step_means_analysis, DELIVER_ROWS);
    const struct step_gpu_row *use = table_first_row(summary_table(summary, &step_gpu_analysis, DELIVER_MERGED));
    int64_t steps = 0;
    TABLE_EACH (const struct step_means_row, row, means)
        accumulate(&steps, max_i64(row->steps, 1));
    return (struct divisors){max_i64((int64_t)means->row_count, 1), max_i64(use->devices, 1), max_i64(steps, 1)};
}

static int64_t divisor_of(struct divisors divisors, enum figure_kind kind)
{
    return kind == FIGURE_ON_HOSTS ? divisors.workers : kind == FIGURE_ON_DEVICES ? divisors.devices : 1;
}

// What runs in only some steps has a fraction of a call in each.
static void add_calls(struct buffer *out, double calls)
{
    if (calls < 9.95)
        buffer_format(out, "%.2g", calls);
    else if (calls < 0x1p63)
        add_count(out, llround(calls));
}

static void add_figure(struct summary *summary, struct grid *grid, const struct top_list *top, size_t index,
                       struct divisors divisors, const struct table *table, const int64_t *row)
{
    const struct top_figure *figure = &top->figures[index];
    int column = table_decl_find(table->decl, bytes_of(figure->column));
    if (row[column] != UNKNOWN && figure->kind == FIGURE_CALLS)
        add_calls(&summary->cell, (double)row[column] / (double)divisors.steps * (double)divisors.workers /
                                      (double)divisor_of(divisors, top->figures[0].kind));
    else if (row[column] != UNKNOWN)
        add_readable_cell(&summary->cell, summary->style, table->decl->columns[column].type,
                          row[column] / divisor_of(divisors, figure->kind));
    grid_take_cell(grid, &summary->cell);
}

static int name_column(const struct table_decl *decl)
{
    int column = 1;
    while (decl->columns[column].merge != MERGE_KEY)
        column++;
    return column;
}

static void write_rows(struct summary *summary, const struct top_list *top, struct divisors divisors,
                       const struct table *table, int ranked_by, int64_t whole)
{
    const struct table_decl *decl = table->decl;
    struct grid grid = summary_grid(summary);
    int name = name_column(decl);
    size_t count = 0;
    for (; count < COUNT_OF(top->figures) && top->figures[count].column; count++) {
        grid_add_column(&grid, top->figures[count].heading, FIT_FIGURE);
        if (!count)
            grid_add_column(&grid, "share", FIT_FIGURE);
    }
    grid_add_column(&grid, decl->columns[name].name, FIT_NAME);
    bool has_details = top->analysis == &spans_analysis && summary_has_details(summary);
    if (has_details)
        grid_add_column(&grid, "largest part", FIT_PATH);
    for (size_t i = 0; i < table->row_count; i++) {
        const int64_t *row = table_row(table, i);
        if (row[ranked_by] <= 0)
            break;
        for (size_t figure = 0; figure < count; figure++) {
            add_figure(summary, &grid, top, figure, divisors, table, row);
            if (!figure)
                summary_share(summary, &grid, row[ranked_by], whole);
        }
        grid_add_cell(&grid, table_text(table, row[name]));
        if (has_details)
            summary_add_detail(summary, &grid, table_text(table, row[name]), row[ranked_by]);
    }
    grid_write(&grid, summary->out);
}

// Such as "by device time in a step, mean over 8 workers".
static const char *remark_on(struct summary *summary, const struct top_list *top, struct divisors divisors)
{
    enum figure_kind kind = top->figures[0].kind;
    struct buffer remark = {.heap = summary->heap};
    buffer_format(&remark, "by %s", top->measure);
    if (summary_has_steps(summary))
        buffer_add_text(&remark, kind == FIGURE_AS_IT_IS ? " in the whole trace" : " in a step");
    int64_t count = divisor_of(divisors, kind);
    if (count > 1)
        buffer_format(&remark, ", mean over %lld %s", (long long)count,
                      count == divisors.workers ? "workers" : "devices");
    buffer_repeat(&remark, ", summed over the workers", kind == FIGURE_AS_IT_IS && summary->result->worker_count > 1);
    return buffer_text(&remark);
}

// How the merged table differs from the list; null if it does not.
static const char *caveat_on(struct summary *summary, const struct top_list *top, struct divisors divisors)
{
    enum figure_kind kind = top->figures[0].kind;
    int64_t count = max_i64(divisor_of(divisors, kind), divisors.workers);
    bool has_many_steps = divisors.steps > divisors.workers;
    if (kind == FIGURE_AS_IT_IS || (count == 1 && !has_many_steps))
        return NULL;
    if (count == 1)
        return heap_format(summary->heap, "its calls are totals of the %lld steps", (long long)divisors.steps);
    return heap_format(summary->heap, "sums over the %lld %s, not means%s", (long long)count,
                       count == divisors.workers ? "workers" : "devices",
                       has_many_steps ? "; its calls are totals of all steps" : "");
}

// Returns whether it had any row to show.
static bool summary_top(struct summary *summary, const struct top_list *top)
{
    const struct table *merged = summary_table(summary, top->analysis, DELIVER_MERGED);
    int ranked_by = table_decl_find(merged->decl, bytes_of(top->figures[0].column));
    int64_t whole = 0;
    for (size_t i = 0; i < merged->row_count; i++)
        accumulate(&whole, max_i64(((const int64_t *)table_row(merged, i))[ranked_by], 0));
    if (!whole)
        return false;
    struct table table = summary_largest(summary, merged, top->figures[0].column,
                                         summary->suggestions.count ? TOP_ROWS : TOP_ROWS_ALONE);

    struct divisors divisors = divisors_of(summary);
    summary_heading(summary, top->title, remark_on(summary, top, divisors));
    write_rows(summary, top, divisors, &table, ranked_by, whole);
    bool merges = summary->result->worker_count > 1;
    const char *options = heap_format(summary->heap, "%s%s%s", merges ? "--merge" : "",
                                      merges && top->options ? " " : "", top->options ? top->options : "");
    summary_suggest(summary, heap_format(summary->heap, "table %s", merged->decl->name), options, top->purpose);
    if (!heap_failed(summary->heap))
        vec_last(&summary->suggestions)->caveat = caveat_on(summary, top, divisors);
    return true;
}

// On a TPU the kernels are the ops again, without the module in their names.
static bool kernels_repeat_operators(const struct summary *summary)
{
    const struct table *kernels = summary_table(summary, &step_kernels_analysis, DELIVER_MERGED);
    const struct table *operators = summary_table(summary, &step_operators_analysis, DELIVER_MERGED);
    for (size_t i = 0; i < min_size(kernels->row_count, TOP_ROWS); i++) {
        const struct step_kernels_row *kernel = table_row(kernels, i);
        const char *ending = heap_format(summary->heap, "/%s", table_text(kernels, kernel->name).data);
        bool repeats = false;
        TABLE_EACH (const struct step_operators_row, op, operators)
            repeats |= bytes_ends(table_text(operators, op->name), ending) ||
                       bytes_is(table_text(operators, op->name), ending + 1);
        if (!repeats)
            return false;
    }
    return true;
}

void summary_tops(struct summary *summary)
{
    static const struct top_list on_device = {
        &step_operators_analysis,
        "Top operators",
        "device time",
        {{"device_self_ns", "device", FIGURE_ON_DEVICES},
         {"host_self_ns", "host", FIGURE_ON_HOSTS},
         {"calls", "calls", FIGURE_CALLS}},
        .purpose = "more operators",
    };
    static const struct top_list on_host = {
        &step_operators_analysis,
        "Top operators",
        "host time",
        {{"host_self_ns", "self", FIGURE_ON_HOSTS}, {"calls", "calls", FIGURE_CALLS}},
        .options = "--sort host_self_ns",
        .purpose = "more operators",
    };
    static const struct top_list categories = {
        &step_categories_analysis,
        "Top kinds of op",
        "device time",
        {{"self_ns", "device", FIGURE_ON_DEVICES}, {"calls", "calls", FIGURE_CALLS}},
        .purpose = "more kinds of op",
    };
    static const struct top_list kernels = {
        &step_kernels_analysis,
        "Top kernels",
        "device time",
        {{"step_ns", "device", FIGURE_ON_DEVICES}, {"mean_ns", "each"}, {"calls", "calls", FIGURE_CALLS}},
        .purpose = "more kernels",
    };
    static const struct top_list spans = {
        &spans_analysis,
        "Top spans",
        "self time",
        {{"self_ns", "self"}, {"total_ns", "total"}, {"calls", "calls"}},
        .purpose = "more spans",
    };
    bool has_device = summary_top(summary, &on_device);
    if (!has_device)
        summary_top(summary, &on_host);
    if (!has_device || !summary_top(summary, &categories) || !kernels_repeat_operators(summary))
        summary_top(summary, &kernels);
    if (summary_is_build(summary) || !summary_top(summary, &spans))
        return;
    if (summary_has_details(summary))
        summary_suggest(summary, "table span_details", "", "spans by function, file or URL");
    summary_suggest(summary, summary->result->worker_count > 1 ? "table balance" : "table regions", "",
                    "time by call path");
}
