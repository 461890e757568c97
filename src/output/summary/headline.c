// What was read: a run's first line, or its row in a list of many.
#include "analyze/steps/step_means.h"
#include "analyze/workers/workers.h"
#include "output/summary/sections.h"

// The formats of a run's workers, as people know them.
static void add_formats(const struct table *workers, struct buffer *out)
{
    static const char *const titles[][2] = {{"pytorch", "PyTorch"},     {"xla", "JAX/XLA"},
                                            {"chrome", "Chrome trace"}, {"v8", "V8"},
                                            {"esmf", "ESMF"},           {"esmf-summary", "ESMF summary file"}};
    CLEANUP(map_deinit) struct map seen = {.heap = out->heap};
    TABLE_EACH (const struct workers_row, row, workers) {
        if ((*map_at(&seen, (uint64_t)row->format))++)
            continue;
        const char *title = table_text(workers, row->format).data;
        for (size_t i = 0; i < COUNT_OF(titles); i++)
            title = strcmp(title, titles[i][0]) == 0 ? titles[i][1] : title;
        buffer_format(out, "%s%s", seen.count > 1 ? ", " : "", title);
    }
}

static void add_workers(const struct table *workers, const struct workers_row *whole, struct buffer *out)
{
    int64_t cycles = 1, processes = 0;
    TABLE_EACH (const struct workers_row, row, workers) {
        cycles = max_i64(cycles, row->cycle);
        processes += row->cycle <= 1;
    }
    add_counted(out, (int64_t)workers->row_count, "worker");
    if (cycles > 1)
        buffer_format(out, " in %lld cycles", (long long)cycles);
    if (whole->world_size > processes)
        buffer_format(out, " of %lld ranks", (long long)whole->world_size);
}

void summary_headline(struct summary *summary)
{
    const struct table *workers = summary_table(summary, &workers_analysis, DELIVER_ROWS);
    const struct table *merged = summary_table(summary, &workers_analysis, DELIVER_MERGED);
    const struct workers_row *whole = table_first_row(merged);
    const char *dot = style_pick(summary->style, " · ", " | ");
    struct buffer name = {.heap = summary->heap}, line = {.heap = summary->heap};
    text_add_printable(&name, bytes_of(summary->result->run->name));
    add_formats(workers, &line);
    buffer_add_text(&line, dot);
    add_workers(workers, whole, &line);
    buffer_add_text(&line, dot);
    add_rough_count(&line, whole->events);
    buffer_format(&line, " %s%s", whole->events == 1 ? "event" : "events", dot);
    add_size(&line, (int64_t)summary->result->file_bytes);
    if (whole->device != UNKNOWN) {
        buffer_add_text(&line, dot);
        text_add_printable(&line, table_text(merged, whole->device));
    }
    size_t indent = text_width(buffer_bytes(&name)) + text_width(bytes_of(dot));
    bool one_line = indent + text_width(buffer_bytes(&line)) <= summary->style.width;
    style_ink(summary->style, INK_BOLD, summary->out);
    text_add_cut(summary->out, summary->style, buffer_bytes(&name), summary->style.width, true);
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_add_text(summary->out, one_line ? dot : "\n");
    text_add_wrapped(summary->out, summary->style, buffer_bytes(&line), one_line ? indent : 0);
}

void summary_start_list(struct grid *grid)
{
    static const char *const figures[] = {"workers", "events", "size", "length", "step"};
    grid_add_column(grid, "run", FIT_PATH);
    grid_add_column(grid, "format", FIT_TEXT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_add_column(grid, figures[i], FIT_FIGURE);
}

// Workers' clocks need not agree, so the time from the first one's start to the last one's end may mean nothing.
static int64_t longest_worker_ns(const struct table *workers)
{
    int64_t longest_ns = UNKNOWN;
    TABLE_EACH (const struct workers_row, row, workers)
        if (row->start_ns != UNKNOWN && row->end_ns != UNKNOWN)
            longest_ns = max_i64(longest_ns, row->end_ns - row->start_ns);
    return longest_ns;
}

void summary_add_to_list(struct grid *grid, const struct run_result *result)
{
    struct summary summary = {.result = result, .style = grid->style, .heap = grid->heap, .cell.heap = grid->heap};
    const struct workers_row *whole = table_row(summary_table(&summary, &workers_analysis, DELIVER_MERGED), 0);
    const struct table *means = summary_table(&summary, &step_means_analysis, DELIVER_MERGED);
    const struct step_means_row *step = means->row_count ? table_row(means, 0) : NULL;
    grid_add_cell(grid, bytes_of(result->run->name));
    add_formats(summary_table(&summary, &workers_analysis, DELIVER_ROWS), &summary.cell);
    grid_take_cell(grid, &summary.cell);
    add_count(&summary.cell, (int64_t)result->worker_count);
    grid_take_cell(grid, &summary.cell);
    add_rough_count(&summary.cell, whole->events);
    grid_take_cell(grid, &summary.cell);
    add_size(&summary.cell, (int64_t)result->file_bytes);
    grid_take_cell(grid, &summary.cell);
    summary_duration(&summary, grid, longest_worker_ns(summary_table(&summary, &workers_analysis, DELIVER_ROWS)));
    summary_duration(&summary, grid, step && step->steps != UNKNOWN ? step->total_ns : UNKNOWN);
}
