// Where a step's time goes, and how the workers differ in it.
#include "analyze/device/gpu.h"
#include "analyze/memory/memory.h"
#include "analyze/steps/step_means.h"
#include "output/summary/sections.h"

// A share that no worker spends this much of a step on gets no line.
enum { LEAST_SHOWN_HUNDREDTHS_PCT = 10 };

struct spread {
    const int64_t *least, *most; // rows
};

static struct spread spread_of(const struct table *workers, size_t column)
{
    struct spread spread = {table_first_row(workers), table_first_row(workers)};
    for (size_t i = 1; i < workers->row_count; i++) {
        const int64_t *row = table_row(workers, i);
        spread.least = row[column] < spread.least[column] ? row : spread.least;
        spread.most = row[column] > spread.most[column] ? row : spread.most;
    }
    return spread;
}

static void add_line(struct summary *summary, struct grid *grid, const char *label, size_t column)
{
    const struct table *workers = summary_table(summary, &step_means_analysis, DELIVER_ROWS);
    const struct step_means_row *mean = table_row(summary_table(summary, &step_means_analysis, DELIVER_MERGED), 0);
    int64_t mean_ns = ((const int64_t *)mean)[column];
    bool is_total = column == offsetof(struct step_means_row, total_ns) / sizeof(int64_t);
    struct spread spread = spread_of(workers, column);
    if (percent_cell(spread.most[column], mean->total_ns) < LEAST_SHOWN_HUNDREDTHS_PCT)
        return;
    grid_add_cell(grid, bytes_of(label));
    summary_duration(summary, grid, mean_ns);
    summary_share(summary, grid, mean_ns, is_total ? 0 : mean->total_ns);
    summary_bar(summary, grid, mean_ns, is_total ? 0 : mean->total_ns);
    if (workers->row_count > 1) {
        summary_duration(summary, grid, spread.least[column]);
        summary_duration(summary, grid, spread.most[column]);
        grid_add_cell(grid, table_text(workers, ((const struct step_means_row *)spread.most)->worker));
    }
}

void summary_steps(struct summary *summary)
{
    static const char *const labels[SHARE_COUNT] = {"kernels",       "copies",      "memory fills", "communication",
                                                    "runtime calls", "data loader", "host ops",     "other"};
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
        add_line(summary, &grid, "all", offsetof(struct step_means_row, total_ns) / sizeof(int64_t));
    }
    for (size_t share = 0; share < SHARE_COUNT; share++)
        add_line(summary, &grid, labels[share], offsetof(struct step_means_row, kernel_ns) / sizeof(int64_t) + share);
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
