// The sections on a typical step: where its time goes, how busy the devices are in it, and their memory.
#include "analyze/memory/memory.h"
#include "analyze/serving/serving.h"
#include "analyze/steps/step_work.h"
#include "analyze/steps/steps.h"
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
    buffer_add_text(&remark, mean->steps == UNKNOWN ? "no step markers" : "mean of ");
    if (mean->steps != UNKNOWN) {
        add_counted(&remark, mean->steps, "step");
        buffer_repeat(&remark, " of all phases",
                      summary_table(summary, &serving_phases_analysis, DELIVER_ROWS)->row_count > 1);
        buffer_repeat(&remark, " on each worker", several);
    }
    buffer_repeat(&remark, "; overlapping time counts in the upper row",
                  summary_table(summary, &step_gpu_analysis, DELIVER_MERGED)->row_count > 0);
    summary_heading(summary, buffer_text(&title), buffer_text(&remark));

    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "", FIT_WORD);
    grid_add_column(&grid, several ? "mean" : "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    if (several) {
        grid_add_column(&grid, "min", FIT_FIGURE);
        grid_add_column(&grid, "max", FIT_FIGURE);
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

bool summary_has_steps(const struct summary *summary)
{
    const struct step_means_row *mean = table_first_row(summary_table(summary, &step_means_analysis, DELIVER_MERGED));
    return mean->steps != UNKNOWN;
}

static void add_device_use(struct summary *summary, struct buffer *line)
{
    const struct step_gpu_row *use = table_first_row(summary_table(summary, &step_gpu_analysis, DELIVER_MERGED));
    if (use->idle_pct == UNKNOWN)
        return;
    buffer_add_text(line, use->devices > (int64_t)summary->result->worker_count ? "all idle at once for " : "idle ");
    add_readable_cell(line, summary->style, COLUMN_PERCENT, use->idle_pct);
    buffer_add_text(line, summary_has_steps(summary) ? " of the step" : " of the trace");
    if (use->overlap_pct != UNKNOWN) {
        buffer_add_text(line, "; computation hides ");
        add_readable_cell(line, summary->style, COLUMN_PERCENT, use->overlap_pct);
        buffer_add_text(line, " of communication");
    }
    buffer_repeat(line, "; mean over the workers", summary->result->worker_count > 1);
}

void summary_devices(struct summary *summary)
{
    const struct table *memory = summary_table(summary, &memory_analysis, DELIVER_MERGED);
    struct buffer line = {.heap = summary->heap};
    add_device_use(summary, &line);
    if (line.count)
        summary_heading(summary, "Device", buffer_text(&line));
    summary_utilisation(summary);
    if (!memory->row_count)
        return;
    const struct memory_row *peak = table_row(memory, 0);
    line.count = 0;
    buffer_add_text(&line, "peak ");
    add_size(&line, peak->peak_bytes);
    buffer_add_text(&line, " on ");
    text_add_printable(&line, table_text(memory, peak->device));
    buffer_repeat(&line, " in the whole trace", summary_has_steps(summary));
    buffer_repeat(&line, ", the most of any worker", summary->result->worker_count > 1);
    buffer_repeat(&line, ", not counting what was allocated before profiling", !peak->absolute);
    summary_heading(summary, "Memory", buffer_text(&line));
}
