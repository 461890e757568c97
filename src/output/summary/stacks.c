// The sections for sampled stacks: the hot functions, the calls of libraries, the hottest path and the busiest threads.
#include "analyze/samples/stacks.h"
#include "analyze/samples/functions.h"
#include "analyze/samples/library_calls.h"
#include "analyze/samples/profiles.h"
#include "output/figures.h"
#include "output/summary/sections.h"

enum {
    TOP_FUNCTIONS = 8,
    TOP_CALLS = 3,
    LEAST_CALL_HUNDREDTHS_PCT = 500,
    TOP_THREADS = 4,
    MOST_STEPS = 8,
    LAST_STEPS = 3
};

// Such as "2,000 samples of cpu-clock, one every 1.00 ms".
static const char *describe_profile(struct summary *summary)
{
    const struct table *profiles = summary_table(summary, &profiles_analysis, DELIVER_MERGED);
    const struct profiles_row *profile = table_first_row(profiles);
    struct bytes unit = table_text(profiles, profile->unit);
    bool samples = weight_unit_named(unit) == WEIGHT_SAMPLES;
    struct buffer text = {.heap = summary->heap};
    buffer_add_text(&text, "in ");
    if (samples)
        add_counted(&text, profile->total, profile->traced == true ? "event" : "sample");
    else
        add_weight(&text, summary->style, weight_unit_named(unit), profile->total);
    if (profile->event != UNKNOWN && !bytes_equal(table_text(profiles, profile->event), unit)) {
        buffer_add_text(&text, " of ");
        text_add_printable(&text, table_text(profiles, profile->event));
    }
    if (samples && profile->period_ns != UNKNOWN) {
        buffer_add_text(&text, ", one every ");
        add_duration(&text, summary->style, profile->period_ns);
    }
    return buffer_text(&text);
}

static bool is_peak_memory(const struct summary *summary)
{
    const struct table *profiles = summary_table(summary, &profiles_analysis, DELIVER_MERGED);
    const struct profiles_row *profile = table_first_row(profiles);
    return bytes_is(table_text(profiles, profile->event), PEAK_MEMORY_EVENT);
}

static void add_id(struct summary *summary, struct grid *grid, int64_t id)
{
    if (id != UNKNOWN)
        buffer_add_integer(&summary->cell, id);
    grid_take_cell(grid, &summary->cell);
}

static int64_t hottest_line(const struct table *lines, struct bytes function)
{
    TABLE_EACH (const struct lines_row, row, lines)
        if (row->self && bytes_equal(table_text(lines, row->name), function))
            return row->line;
    return UNKNOWN;
}

static void write_functions(struct summary *summary, const struct table *functions, int64_t whole)
{
    if (is_peak_memory(summary))
        summary_heading(summary, "In use at the peak",
                        summary->result->worker_count > 1 ? "by the function that allocated it; sum over the workers"
                                                          : "by the function that allocated it");
    else
        summary_heading(summary, "Hot functions", describe_profile(summary));
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "self", FIT_FIGURE);
    grid_add_column(&grid, "share", FIT_FIGURE);
    grid_add_column(&grid, "with callees", FIT_FIGURE);
    const struct table *lines = summary_table(summary, &lines_analysis, DELIVER_ROWS);
    if (lines->row_count)
        grid_add_column(&grid, "at line", FIT_FIGURE);
    grid_add_column(&grid, "name", FIT_NAME);
    for (size_t i = 0; i < min_size(functions->row_count, TOP_FUNCTIONS); i++) {
        const struct functions_row *row = table_row(functions, i);
        if (!row->self)
            continue;
        add_weight(&summary->cell, summary->style, weight_unit_named(table_text(functions, row->unit)), row->self);
        grid_take_cell(&grid, &summary->cell);
        summary_share(summary, &grid, row->self, whole);
        summary_share(summary, &grid, row->total, whole);
        if (lines->row_count)
            add_id(summary, &grid, hottest_line(lines, table_text(functions, row->name)));
        grid_add_cell(&grid, table_text(functions, row->name));
    }
    grid_write(&grid, summary->out);
    summary_suggest(summary, lines->row_count ? "table lines" : "table functions", "",
                    lines->row_count ? "more functions, line by line" : "more functions");
}

static bool is_worth_showing(const struct library_calls_row *call)
{
    return call->caller != UNKNOWN && call->total_pct >= LEAST_CALL_HUNDREDTHS_PCT;
}

// Gives the heaviest of them, or null.
static const struct library_calls_row *write_library_calls(struct summary *summary, int64_t whole)
{
    const struct table *calls = summary_table(summary, &library_calls_analysis, DELIVER_ROWS);
    const struct library_calls_row *shown[TOP_CALLS];
    size_t count = 0;
    bool has_lines = false;
    TABLE_EACH (const struct library_calls_row, row, calls) {
        if (count < TOP_CALLS && is_worth_showing(row) && !is_peak_memory(summary)) {
            shown[count++] = row;
            has_lines |= row->line != UNKNOWN;
        }
    }
    if (!count)
        return NULL;
    summary_heading(summary, "Library calls", "where your code calls a library or the runtime, in any thread");
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "share", FIT_FIGURE);
    if (has_lines)
        grid_add_column(&grid, "at line", FIT_FIGURE);
    grid_add_column(&grid, "caller", FIT_NAME);
    grid_add_column(&grid, "callee", FIT_NAME);
    for (size_t i = 0; i < count; i++) {
        summary_share(summary, &grid, shown[i]->total, whole);
        if (has_lines)
            add_id(summary, &grid, shown[i]->line);
        grid_add_cell(&grid, table_text(calls, shown[i]->caller));
        grid_add_cell(&grid, table_text(calls, shown[i]->callee));
    }
    grid_write(&grid, summary->out);
    return shown[0];
}

// A function on the hot path, with its calls to itself.
struct hot_path_step {
    const struct hot_path_row *row;
    size_t depth_count;
    int64_t lost_weight; // the weight that does not go on to the next
    bool shown;
};

// Those that are shown already, the root, the last few, and those at which most weight leaves the path.
static void choose_steps(struct hot_path_step *steps, size_t count)
{
    size_t shown_count = 0;
    for (size_t i = 0; i < count; i++) {
        steps[i].lost_weight = add_saturating(steps[i].row->total, i + 1 < count ? -steps[i + 1].row->total : 0);
        shown_count += steps[i].shown |= !i || i + LAST_STEPS >= count || count <= MOST_STEPS + 1;
    }
    for (; shown_count < min_size(count, MOST_STEPS); shown_count++) {
        struct hot_path_step *best = NULL;
        for (struct hot_path_step *step = steps; step < steps + count; step++)
            best = !step->shown && (!best || step->lost_weight >= best->lost_weight) ? step : best;
        if (best)
            best->shown = true;
    }
}

static void write_hot_path(struct summary *summary, int64_t whole, const struct library_calls_row *call)
{
    const struct table *path = summary_table(summary, &hot_path_analysis, DELIVER_ROWS);
    VEC(struct hot_path_step) steps = {0};
    TABLE_EACH (const struct hot_path_row, row, path) {
        if (steps.count && vec_last(&steps)->row->name == row->name)
            vec_last(&steps)->depth_count++;
        else
            vec_push(summary->heap, &steps, (struct hot_path_step){.row = row, .depth_count = 1});
    }
    if (path->row_count < 2)
        return;
    const struct table *calls = summary_table(summary, &library_calls_analysis, DELIVER_ROWS);
    for (size_t i = steps.count; call && i > 1; i--) {
        struct hot_path_step *callee = &steps.items[i - 1], *caller = callee - 1;
        if (bytes_equal(table_text(path, caller->row->name), table_text(calls, call->caller)) &&
            bytes_equal(table_text(path, callee->row->name), table_text(calls, call->callee))) {
            caller->shown = callee->shown = true;
            break;
        }
    }
    choose_steps(steps.items, steps.count);
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "depth", FIT_FIGURE);
    grid_add_column(&grid, "share", FIT_FIGURE);
    grid_add_column(&grid, "name", FIT_NAME);
    bool has_gaps = false;
    VEC_EACH (step, &steps) {
        has_gaps |= !step->shown;
        if (!step->shown)
            continue;
        buffer_add_integer(&summary->cell, step->row->depth);
        if (step->depth_count > 1)
            buffer_format(&summary->cell, "-%lld", (long long)step->row[step->depth_count - 1].depth);
        grid_take_cell(&grid, &summary->cell);
        summary_share(summary, &grid, step->row->total, whole);
        grid_add_cell(&grid, table_text(path, step->row->name));
    }
    summary_heading(summary, is_peak_memory(summary) ? "Largest path" : "Hottest path",
                    has_gaps ? "from the root; `table hot_path` has every step" : "from the root");
    grid_write(&grid, summary->out);
    bool is_saved = summary->result->run->saved;
    summary_suggest(summary, is_saved ? "report" : "export", is_saved ? "" : "-o flame.svg", "a flame graph");
}

static void write_threads(struct summary *summary, int64_t whole)
{
    const struct table *threads = summary_table(summary, &threads_analysis, DELIVER_MERGED);
    if (threads->row_count < 2)
        return;
    size_t count = min_size(threads->row_count, TOP_THREADS);
    bool has_pids = false, has_tids = false;
    TABLE_EACH (const struct threads_row, row, threads) {
        has_pids |= row->pid != UNKNOWN;
        has_tids |= row->tid != UNKNOWN;
    }
    summary_heading(summary, is_peak_memory(summary) ? "Devices" : "Threads",
                    count < threads->row_count ? heap_format(summary->heap, "the busiest of %zu", threads->row_count)
                                               : "");
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, "share", FIT_FIGURE);
    if (has_pids)
        grid_add_column(&grid, "pid", FIT_FIGURE);
    if (has_tids)
        grid_add_column(&grid, "tid", FIT_FIGURE);
    grid_add_column(&grid, "name", FIT_TEXT);
    for (size_t i = 0; i < count; i++) {
        const struct threads_row *row = table_row(threads, i);
        summary_share(summary, &grid, row->total, whole);
        if (has_pids)
            add_id(summary, &grid, row->pid);
        if (has_tids)
            add_id(summary, &grid, row->tid);
        grid_add_cell(&grid, table_text(threads, row->name));
    }
    grid_write(&grid, summary->out);
    summary_suggest(summary, "table threads", "", "values for --pid and --thread");
}

void summary_stacks(struct summary *summary)
{
    const struct table *functions = summary_table(summary, &functions_analysis, DELIVER_ROWS);
    if (!functions->row_count)
        return;
    int64_t whole = functions_whole(functions);
    write_functions(summary, functions, whole);
    write_hot_path(summary, whole, write_library_calls(summary, whole));
    write_threads(summary, whole);
}
