// The sections for a coupled model: its stages, which components work and which wait, and the busiest regions.
#include "analyze/coupled/tables.h"
#include "output/summary/sections.h"

enum { MOST_COMPONENTS = 12, TOP_REGIONS = 6, LEAST_SHOWN_HUNDREDTHS_PCT = 100 };

static void write_stages(struct summary *summary, const struct table *stages)
{
    const struct stages_row *run = table_row(stages, 0);
    struct buffer title = {.heap = summary->heap}, remark = {.heap = summary->heap};
    buffer_add_text(&title, run->driver == UNKNOWN ? "Whole run  " : "Run phase  ");
    add_duration(&title, summary->style, run->total_ns);
    TABLE_EACH (const struct stages_row, row, stages) {
        if (row == run || row->share_pct < LEAST_SHOWN_HUNDREDTHS_PCT)
            continue;
        buffer_format(&remark, "%s%s ", remark.count ? ", " : "outside it: ", table_text(stages, row->stage).data);
        add_duration(&remark, summary->style, row->total_ns);
        buffer_add_text(&remark, " (");
        add_readable_cell(&remark, summary->style, COLUMN_PERCENT, row->share_pct);
        buffer_add_text(&remark, " of all)");
    }
    if (run->partial || run->left_out)
        buffer_repeat(&remark, "; ", remark.count > 0);
    if (run->partial) {
        buffer_add_text(&remark, "the figures are partial");
    } else if (run->left_out) {
        buffer_add_text(&remark, "without ");
        add_counted(&remark, run->left_out, "incomplete PET");
    }
    summary_heading(summary, buffer_text(&title), buffer_text(&remark));
}

static void add_count_cell(struct summary *summary, struct grid *grid, int64_t count)
{
    if (count != UNKNOWN)
        add_count(&summary->cell, count);
    grid_take_cell(grid, &summary->cell);
}

// A group's own figures are on the line of its first component.
static void write_components(struct summary *summary, int64_t run_ns)
{
    const struct table *table = summary_table(summary, &components_analysis, DELIVER_ROWS);
    if (!table->row_count)
        return;
    bool has_groups = ((const struct components_row *)table_row(table, 0))->group != UNKNOWN;
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "component", FIT_TEXT);
    grid_add_column(&grid, has_groups ? "work" : "time", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    grid_add_column(&grid, "PETs", FIT_FIGURE);
    if (has_groups) {
        grid_add_column(&grid, "waiting", FIT_FIGURE);
        grid_add_column(&grid, "on", FIT_TEXT);
    }
    for (size_t i = 0; i < min_size(table->row_count, MOST_COMPONENTS); i++) {
        const struct components_row *row = table_row(table, i);
        bool is_first = !has_groups || !i || row[-1].group != row->group;
        buffer_repeat(&summary->cell, "+ ", !is_first);
        buffer_add(&summary->cell, row->component == UNKNOWN ? BYTES("(none)") : table_text(table, row->component));
        grid_take_cell(&grid, &summary->cell);
        summary_duration(summary, &grid, row->work_ns);
        summary_share(summary, &grid, row->work_ns, run_ns);
        summary_bar(summary, &grid, row->work_ns, run_ns);
        add_count_cell(summary, &grid, is_first ? row->pet_count : UNKNOWN);
        if (has_groups) {
            summary_duration(summary, &grid, is_first ? row->waiting_ns : UNKNOWN);
            grid_add_cell(&grid, table_text(table, is_first ? row->pets : UNKNOWN));
        }
    }
    grid_write(&grid, summary->out);
    if (table->row_count > MOST_COMPONENTS)
        buffer_format(summary->out, "  and %zu more\n", table->row_count - MOST_COMPONENTS);
    if (!has_groups && table->row_count > 1)
        buffer_add_text(summary->out, "  These may run side by side, so they do not add up.\n");
    summary_suggest(summary, "table components", "", has_groups ? "the best split of the PETs" : "each component");
}

// All paths start with the driver, if there is one.
static void add_path(struct summary *summary, struct grid *grid, const struct table *table, int64_t path,
                     bool has_driver)
{
    table_write_text(table, COLUMN_PATH, path, &summary->cell);
    struct bytes rest = buffer_bytes(&summary->cell), first = rest;
    if (has_driver)
        bytes_split(&rest, ';', &first);
    grid_add_cell(grid, rest.data ? rest : first);
    summary->cell.count = 0;
}

// They are ranked by the mean, as one PET that waits inside a region of any name would otherwise put it first.
static void write_regions(struct summary *summary, bool has_driver)
{
    struct table table;
    table_init(&table, &run_regions_analysis.table, summary->heap);
    table_append(&table, summary_table(summary, &run_regions_analysis, DELIVER_ROWS), NULL);
    const struct sort_key keys[] = {{table_decl_find(table.decl, BYTES("waiting")), false},
                                    {table_decl_find(table.decl, BYTES("mean_self_ns")), true}};
    table_sort(&table, keys, COUNT_OF(keys));
    table_truncate(&table, TOP_REGIONS);
    struct grid grid = summary_grid(summary);
    static const char *const figures[] = {"mean", "PETs", "max", "on PET", "calls"};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_add_column(&grid, figures[i], FIT_FIGURE);
    grid_add_column(&grid, "path", FIT_PATH);
    TABLE_EACH (const struct run_regions_row, row, &table) {
        if (row->waiting)
            break;
        summary_duration(summary, &grid, row->mean_self_ns);
        add_count_cell(summary, &grid, row->pet_count);
        summary_duration(summary, &grid, row->self_ns);
        buffer_add_integer(&summary->cell, row->pet);
        grid_take_cell(&grid, &summary->cell);
        add_count_cell(summary, &grid, row->calls);
        add_path(summary, &grid, &table, row->path, has_driver);
    }
    if (grid.cells.count) {
        summary_heading(summary, "Top regions", "by self time, without connectors and other waits");
        grid_write(&grid, summary->out);
    }
    summary_suggest(summary, "table run_regions", "", "more regions");
    summary_suggest(summary, "table balance", "", "their spread over the PETs");
}

void summary_coupled(struct summary *summary)
{
    const struct table *stages = summary_table(summary, &stages_analysis, DELIVER_ROWS);
    if (!stages->row_count)
        return;
    const struct stages_row *run = table_row(stages, 0);
    write_stages(summary, stages);
    write_components(summary, run->total_ns);
    write_regions(summary, run->driver != UNKNOWN);
}
