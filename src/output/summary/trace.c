// The sections for traces of spans: the step, the devices and their memory, and the top operators, kernels and spans.
#include "analyze/device/devices.h"
#include "analyze/device/kernels.h"
#include "analyze/memory/memory.h"
#include "analyze/operators/compiled_ops.h"
#include "analyze/operators/operators.h"
#include "analyze/spans/spans.h"
#include "analyze/steps/steps.h"
#include "output/rows.h"
#include "output/summary/sections.h"

#include <assert.h>

// ---- Where a step's time goes, and how the workers differ in it

// A share that no worker spends this much of a step on gets no line.
enum { LEAST_SHOWN_HUNDREDTHS_PCT = 10 };

static int64_t time_of(const struct table *means, size_t row, int column)
{
    return ((const int64_t *)table_row(means, row))[column];
}

// A line for the column of `step_means` with this name: its mean, and its extremes among the workers.
static void add_line(struct summary *summary, struct grid *grid, const char *label, const char *name, bool is_total)
{
    const struct table *workers = summary_table(summary, &step_means_analysis, DELIVER_ROWS);
    const struct table *merged = summary_table(summary, &step_means_analysis, DELIVER_MERGED);
    const struct step_means_row *mean = table_row(merged, 0);
    int column = table_decl_find(workers->decl, bytes_of(name));
    assert(column >= 0);
    size_t least = 0, most = 0;
    for (size_t i = 1; i < workers->row_count; i++) {
        least = time_of(workers, i, column) < time_of(workers, least, column) ? i : least;
        most = time_of(workers, i, column) > time_of(workers, most, column) ? i : most;
    }
    if (percent_cell(time_of(workers, most, column), mean->total_ns) < LEAST_SHOWN_HUNDREDTHS_PCT)
        return;
    int64_t mean_ns = time_of(merged, 0, column);
    grid_add_cell(grid, bytes_of(label));
    summary_duration(summary, grid, mean_ns);
    summary_share(summary, grid, mean_ns, is_total ? 0 : mean->total_ns);
    summary_bar(summary, grid, mean_ns, is_total ? 0 : mean->total_ns);
    if (workers->row_count > 1) {
        const struct step_means_row *slowest = table_row(workers, most);
        summary_duration(summary, grid, time_of(workers, least, column));
        summary_duration(summary, grid, time_of(workers, most, column));
        grid_add_cell(grid, table_text(workers, slowest->worker));
    }
}

void summary_steps(struct summary *summary)
{
    static const struct {
        const char *label, *column;
    } shares[] = {
        {"kernels", "kernel_ns"},        {"copies", "memcpy_ns"},
        {"memory fills", "memset_ns"},   {"communication", "communication_ns"},
        {"runtime calls", "runtime_ns"}, {"data loader", "dataloader_ns"},
        {"host ops", "cpu_ns"},          {"other", "other_ns"},
    };
    const struct table *workers = summary_table(summary, &step_means_analysis, DELIVER_ROWS);
    if (!workers->row_count)
        return;
    const struct step_means_row *mean = table_row(summary_table(summary, &step_means_analysis, DELIVER_MERGED), 0);
    bool several = workers->row_count > 1;
    struct buffer title = {.heap = summary->heap}, remark = {.heap = summary->heap};
    buffer_add_text(&title, mean->steps == UNKNOWN ? "Whole trace  " : "Step  ");
    add_duration(&title, summary->style, mean->total_ns);
    buffer_add_text(&remark, mean->steps == UNKNOWN ? "it marks no steps" : "mean of ");
    if (mean->steps != UNKNOWN) {
        add_counted(&remark, mean->steps, "step");
        buffer_repeat(&remark, " on each worker", several);
    }
    summary_heading(summary, buffer_text(&title), buffer_text(&remark));

    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "", FIT_WORD);
    grid_add_column(&grid, several ? "mean" : "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    if (several) {
        grid_add_column(&grid, "least", FIT_FIGURE);
        grid_add_column(&grid, "most", FIT_FIGURE);
        grid_add_column(&grid, "on", FIT_TEXT);
        add_line(summary, &grid, "all", "total_ns", true);
    }
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        add_line(summary, &grid, shares[i].label, shares[i].column, false);
    grid_write(&grid, summary->out);
    if (several || mean->steps == UNKNOWN) // JAX has no `steps` without marks
        summary_suggest(summary, "table step_means", "", several ? "each worker's step" : "these figures");
    else
        summary_suggest(summary, "table steps", "", "each step");
}

static void add_device_use(struct summary *summary, struct buffer *line)
{
    const struct table *gpu = summary_table(summary, &gpu_analysis, DELIVER_MERGED);
    TABLE_EACH (const struct gpu_row, row, gpu) {
        if (!row->span_ns)
            continue;
        buffer_add_text(line, "idle ");
        add_readable_cell(line, summary->style, COLUMN_PERCENT, percent_cell(row->idle_ns, row->span_ns));
        buffer_add_text(line, " of the trace");
        if (row->overlap_pct != UNKNOWN) {
            buffer_add_text(line, "; computation hides ");
            add_readable_cell(line, summary->style, COLUMN_PERCENT, row->overlap_pct);
            buffer_add_text(line, " of communication");
        }
    }
}

void summary_devices(struct summary *summary)
{
    const struct table *memory = summary_table(summary, &memory_analysis, DELIVER_MERGED);
    struct buffer line = {.heap = summary->heap};
    add_device_use(summary, &line);
    if (line.count)
        summary_heading(summary, "Device", buffer_text(&line));
    if (!memory->row_count)
        return;
    const struct memory_row *peak = table_row(memory, 0);
    line.count = 0;
    buffer_add_text(&line, "peak ");
    add_size(&line, peak->peak_bytes);
    buffer_add_text(&line, " on ");
    text_add_printable(&line, table_text(memory, peak->device));
    buffer_repeat(&line, ", besides what was allocated before profiling", !peak->absolute);
    summary_heading(summary, "Memory", buffer_text(&line));
}

// ---- The largest rows of the main tables

// The largest rows of a run's merged table.
struct top_list {
    const struct analysis *analysis;
    const char *title, *measure; // such as "Top kernels" and "device time"
    const char *ranked_by;       // the column that gives the order and the shares
    const char *columns[4];      // shown after it; the first null ends them
    const char *options;         // of the `table` command that shows all the rows
};

enum { TOP_ROWS = 5, TOP_ROWS_ALONE = 12 };

static int name_column(const struct table_decl *decl)
{
    int column = 1;
    while (decl->columns[column].merge != MERGE_KEY)
        column++;
    return column;
}

static void add_figure(struct summary *summary, struct grid *grid, const struct table *table, size_t row, int column)
{
    int64_t cell = ((const int64_t *)table_row(table, row))[column];
    if (cell != UNKNOWN)
        add_readable_cell(&summary->cell, summary->style, table->decl->columns[column].type, cell);
    grid_take_cell(grid, &summary->cell);
}

static void write_rows(struct summary *summary, const struct top_list *top, const struct table *table, int ranked_by,
                       int64_t whole)
{
    const struct table_decl *decl = table->decl;
    struct grid grid = summary_grid(summary);
    int shown[COUNT_OF(top->columns)], name = name_column(decl);
    size_t shown_count = 0;
    grid_add_column(&grid, column_heading(summary->heap, &decl->columns[ranked_by]), FIT_FIGURE);
    grid_add_column(&grid, "share", FIT_FIGURE);
    for (; shown_count < COUNT_OF(shown) && top->columns[shown_count]; shown_count++) {
        shown[shown_count] = table_decl_find(decl, bytes_of(top->columns[shown_count]));
        grid_add_column(&grid, column_heading(summary->heap, &decl->columns[shown[shown_count]]), FIT_FIGURE);
    }
    grid_add_column(&grid, decl->columns[name].name, decl->columns[name].type == COLUMN_PATH ? FIT_PATH : FIT_NAME);
    for (size_t i = 0; i < table->row_count; i++) {
        const int64_t *row = table_row(table, i);
        add_figure(summary, &grid, table, i, ranked_by);
        summary_share(summary, &grid, row[ranked_by], whole);
        for (size_t c = 0; c < shown_count; c++)
            add_figure(summary, &grid, table, i, shown[c]);
        if (cell_is_text(decl->columns[name].type, row[name]))
            table_write_text(table, decl->columns[name].type, row[name], &summary->cell);
        grid_take_cell(&grid, &summary->cell);
    }
    grid_write(&grid, summary->out);
}

// Returns whether it had any row to show.
static bool summary_top(struct summary *summary, const struct top_list *top)
{
    const struct table *merged = summary_table(summary, top->analysis, DELIVER_MERGED);
    int ranked_by = table_decl_find(merged->decl, bytes_of(top->ranked_by));
    int64_t whole = 0;
    for (size_t i = 0; i < merged->row_count; i++)
        accumulate(&whole, max_i64(((const int64_t *)table_row(merged, i))[ranked_by], 0));
    bool *wanted = whole ? HEAP_ARRAY(summary->heap, bool, merged->row_count) : NULL;
    if (!wanted)
        return false;
    struct sort_key key = {ranked_by, true};
    memset(wanted, true, merged->row_count);
    table_want_first(summary->heap, merged, &key, 1, TOP_ROWS_ALONE, wanted);
    struct table table;
    table_init(&table, merged->decl, summary->heap);
    table_append(&table, merged, wanted);
    table_sort(&table, &key, 1);
    table_truncate(&table, summary->suggestions.count ? TOP_ROWS : TOP_ROWS_ALONE);

    bool several = summary->result->worker_count > 1;
    bool of_devices =
        strcmp(top->measure, "device time") == 0 &&
        summary_table(summary, &devices_analysis, DELIVER_ROWS)->row_count > summary->result->worker_count;
    const char *sum = of_devices ? ", summed over the devices" : several ? ", summed over the workers" : "";
    summary_heading(summary, top->title, heap_format(summary->heap, "by %s%s", top->measure, sum));
    write_rows(summary, top, &table, ranked_by, whole);
    bool merges = several && table_decl_has_worker(merged->decl);
    const char *options = heap_format(summary->heap, "%s%s%s", merges ? "--merge" : "",
                                      merges && top->options ? " " : "", top->options ? top->options : "");
    summary_suggest(summary, heap_format(summary->heap, "table %s", merged->decl->name), options,
                    heap_format(summary->heap, "more %s", merged->decl->name));
    return true;
}

// On a TPU the kernels are the ops again, without the module in their names.
static bool kernels_repeat_operators(const struct summary *summary)
{
    const struct table *kernels = summary_table(summary, &kernels_analysis, DELIVER_MERGED);
    const struct table *operators = summary_table(summary, &operators_analysis, DELIVER_MERGED);
    for (size_t i = 0; i < min_size(kernels->row_count, TOP_ROWS); i++) {
        const struct kernels_row *kernel = table_row(kernels, i);
        const char *ending = heap_format(summary->heap, "/%s", table_text(kernels, kernel->name).data);
        bool repeats = false;
        TABLE_EACH (const struct operators_row, op, operators)
            repeats |= bytes_ends(table_text(operators, op->name), ending);
        if (!repeats)
            return false;
    }
    return true;
}

void summary_tops(struct summary *summary)
{
    static const struct top_list on_device = {&operators_analysis, "Top operators",           "device time",
                                              "device_self_ns",    {"host_self_ns", "calls"}, "--sort device_self_ns"};
    static const struct top_list on_host = {
        &operators_analysis, "Top operators", "host time", "host_self_ns", {"host_total_ns", "calls"}, NULL};
    static const struct top_list kernels = {&kernels_analysis, "Top kernels",        "device time",
                                            "total_ns",        {"mean_ns", "calls"}, NULL};
    static const struct top_list spans = {&spans_analysis, "Top spans",           "self time",
                                          "self_ns",       {"total_ns", "calls"}, NULL};
    static const struct top_list categories = {
        &hlo_categories_analysis, "Top kinds of op", "device time", "self_ns", {"calls"}, NULL};
    bool has_device = summary_top(summary, &on_device);
    if (!has_device)
        summary_top(summary, &on_host);
    if (!has_device || !summary_top(summary, &categories) || !kernels_repeat_operators(summary))
        summary_top(summary, &kernels);
    if (summary_top(summary, &spans))
        summary_suggest(summary, summary->result->worker_count > 1 ? "table balance" : "table regions", "",
                        "time by call path");
}
