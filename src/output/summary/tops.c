// The largest rows of the main tables.
#include "analyze/device/devices.h"
#include "analyze/device/kernels.h"
#include "analyze/operators/hlo_categories.h"
#include "analyze/operators/operators.h"
#include "analyze/spans/spans.h"
#include "output/rows.h"
#include "output/summary/sections.h"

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

static void write_rows(struct summary *summary, const struct top *top, const struct table *table, int ranked_by,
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

bool summary_top(struct summary *summary, const struct top *top)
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

// A TPU's kernels are its ops, less their modules.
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
    static const struct top on_device = {&operators_analysis, "Top operators",           "device time",
                                         "device_self_ns",    {"host_self_ns", "calls"}, "--sort device_self_ns"};
    static const struct top on_host = {
        &operators_analysis, "Top operators", "host time", "host_self_ns", {"host_total_ns", "calls"}, NULL};
    static const struct top kernels = {&kernels_analysis, "Top kernels",        "device time",
                                       "total_ns",        {"mean_ns", "calls"}, NULL};
    static const struct top spans = {&spans_analysis, "Top spans", "self time", "self_ns", {"total_ns", "calls"}, NULL};
    static const struct top categories = {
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
