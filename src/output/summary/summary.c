// Lists the tables that the summary needs, and writes what every run has: the headline, the findings and the commands
// to try next. The sections for each kind of input are in the files beside this one.
#include "output/summary/summary.h"

#include "analyze/browser/long_tasks.h"
#include "analyze/builds/tables.h"
#include "analyze/collectives/job_tables.h"
#include "analyze/coupled/tables.h"
#include "analyze/device/utilisation.h"
#include "analyze/findings/findings.h"
#include "analyze/findings/kinds.h"
#include "analyze/hangs/last_calls.h"
#include "analyze/kernels/classes.h"
#include "analyze/memory/memory.h"
#include "analyze/samples/functions.h"
#include "analyze/samples/library_calls.h"
#include "analyze/samples/profiles.h"
#include "analyze/samples/stacks.h"
#include "analyze/serving/serving.h"
#include "analyze/spans/details.h"
#include "analyze/spans/spans.h"
#include "analyze/steps/step_work.h"
#include "analyze/steps/steps.h"
#include "analyze/trials/comparisons.h"
#include "analyze/trials/metrics.h"
#include "analyze/workers/workers.h"
#include "output/summary/sections.h"

// Lines longer than this are hard to follow, however wide the terminal is.
enum { WIDEST = 120, WIDTH_IN_A_FILE = 100, MOST_SUGGESTIONS = 4 };

static const struct request requests[] = {
    {&findings_analysis, DELIVER_ROWS}, // first, as it takes the longest: other threads do the rest meanwhile
    {&step_categories_analysis, DELIVER_MERGED},
    {&functions_analysis, DELIVER_ROWS},
    {&lines_analysis, DELIVER_ROWS},
    {&hot_path_analysis, DELIVER_ROWS},
    {&library_calls_analysis, DELIVER_ROWS},
    {&profiles_analysis, DELIVER_MERGED},
    {&threads_analysis, DELIVER_MERGED},
    {&workers_analysis, DELIVER_ROWS},
    {&workers_analysis, DELIVER_MERGED},
    {&step_means_analysis, DELIVER_ROWS},
    {&step_means_analysis, DELIVER_MERGED},
    {&step_gpu_analysis, DELIVER_MERGED},
    {&utilisation_analysis, DELIVER_MERGED},
    {&memory_analysis, DELIVER_MERGED},
    {&step_operators_analysis, DELIVER_MERGED},
    {&step_kernels_analysis, DELIVER_MERGED},
    {&kernel_classes_analysis, DELIVER_MERGED},
    {&serving_analysis, DELIVER_ROWS},
    {&serving_phases_analysis, DELIVER_ROWS},
    {&serving_batches_analysis, DELIVER_ROWS},
    {&spans_analysis, DELIVER_MERGED, TRAIT_OPERATORS | TRAIT_DEVICE | TRAIT_TOTALS},
    {&span_details_analysis, DELIVER_MERGED},
    {&long_tasks_analysis, DELIVER_ROWS},
    {&compilations_analysis, DELIVER_ROWS},
    {&compilations_analysis, DELIVER_MERGED},
    {&headers_analysis, DELIVER_MERGED},
    {&include_chains_analysis, DELIVER_MERGED},
    {&template_families_analysis, DELIVER_MERGED},
    {&compiled_functions_analysis, DELIVER_MERGED},
    {&build_analysis, DELIVER_ROWS},
    {&build_analysis, DELIVER_MERGED},
    {&build_steps_analysis, DELIVER_ROWS},
    {&build_curve_analysis, DELIVER_ROWS},
    {&layout_analysis, DELIVER_ROWS},
    {&last_calls_analysis, DELIVER_ROWS},
    {&stages_analysis, DELIVER_ROWS},
    {&components_analysis, DELIVER_ROWS},
    {&run_regions_analysis, DELIVER_ROWS},
    {&runs_analysis, DELIVER_ROWS},
    {&metrics_analysis, DELIVER_ROWS},
    {&comparisons_analysis, DELIVER_ROWS},
    {&causes_analysis, DELIVER_ROWS},
};

const struct request *summary_requests(size_t *count)
{
    *count = COUNT_OF(requests);
    return requests;
}

static struct summary summary_of(const struct run_result *result, struct style style, struct heap *heap)
{
    return (struct summary){result, requests, COUNT_OF(requests), style, .heap = heap, .cell.heap = heap};
}

// ---- What was read: a run's first line, or its row in a list of many

// The formats of a run's workers, as people know them.
static void add_formats(const struct table *workers, struct buffer *out)
{
    static const char *const titles[][2] = {{"pytorch", "PyTorch"},
                                            {"xla", "JAX/XLA"},
                                            {"chrome", "Chrome trace"},
                                            {"v8", "V8"},
                                            {"nsight", "Nsight Systems"},
                                            {"rocprof-csv", "rocprofv3"},
                                            {"rocprof-json", "rocprofv3"},
                                            {"rpd", "RPD"},
                                            {"ninja", "Ninja log"},
                                            {"esmf", "ESMF"},
                                            {"esmf-summary", "ESMF summary file"},
                                            {"memory-snapshot", "PyTorch memory snapshot"},
                                            {"flight-recorder", "PyTorch flight recorder"},
                                            {"cprofile", "cProfile"}};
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

static void summary_headline(struct summary *summary)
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
    const struct table *places = summary_table(summary, &layout_analysis, DELIVER_ROWS);
    const struct layout_row *place = table_first_row(places);
    if (place->layout != UNKNOWN) {
        buffer_add_text(&line, " (");
        text_add_printable(&line, table_text(places, place->layout));
        buffer_add_char(&line, ')');
    }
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
    struct summary summary = summary_of(result, grid->style, grid->heap);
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

// ---- Findings

enum { MOST_IN_FULL = 3, MOST_SHOWN = 8, INDENT = 5 };

static void write_title(struct summary *summary, const struct table *table, const struct findings_row *row)
{
    struct buffer *out = summary->out;
    buffer_format(out, "%*lld  ", INDENT - 2, (long long)row->priority);
    style_ink(summary->style, INK_YELLOW, out);
    buffer_add_text(out, finding_title(table_text(table, row->kind)));
    style_ink(summary->style, INK_PLAIN, out);
    if (row->at_stake_pct != UNKNOWN) {
        buffer_add_text(out, row->gain_ns == UNKNOWN ? ": " : ": fixing it saves ");
        add_readable_cell(out, summary->style, COLUMN_PERCENT, row->at_stake_pct);
    }
    if (row->at_stake_ns != UNKNOWN && row->gain_ns == UNKNOWN) {
        buffer_add_text(out, ", ");
        add_duration(out, summary->style, row->at_stake_ns);
        buffer_add_text(out, " in all");
    }
    buffer_add_char(out, '\n');
}

// A paragraph that starts with a space is code to be copied, and is not wrapped.
static void write_paragraph(struct summary *summary, struct bytes text)
{
    struct style style = summary->style;
    style.width = bytes_starts(text, " ") ? 0 : style.width;
    CLEANUP(buffer_deinit) struct buffer printable = {.heap = summary->heap};
    text_add_printable(&printable, text);
    buffer_repeat(summary->out, " ", INDENT);
    text_add_wrapped(summary->out, style, buffer_bytes(&printable), INDENT);
}

static void write_lines(struct summary *summary, struct bytes text)
{
    while (text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        struct bytes line = end ? bytes_between(text.data, end) : text;
        write_paragraph(summary, line);
        text = bytes_after(text, line.size + (end != NULL));
    }
}

static void write_command(struct summary *summary, struct bytes command)
{
    const char *path = bytes_find(command, COMMAND_PATH);
    if (!path || !summary->selector)
        return;
    buffer_repeat(summary->out, " ", INDENT);
    style_ink(summary->style, INK_DIM, summary->out);
    text_add_printable(summary->out,
                       bytes_of(heap_format(summary->heap, "%.*s %s%s", (int)(path - command.data), command.data,
                                            summary->selector, path + strlen(COMMAND_PATH))));
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_add_char(summary->out, '\n');
}

static void summary_findings(struct summary *summary)
{
    const struct table *table = summary_table(summary, &findings_analysis, DELIVER_ROWS);
    bool cut = table->row_count > MOST_SHOWN;
    const char *remark = cut ? heap_format(summary->heap, "the first %d of %zu", MOST_SHOWN, table->row_count) : "";
    summary_heading(summary, "Findings", table->row_count ? remark : "none");
    for (size_t i = 0; i < min_size(table->row_count, MOST_SHOWN); i++) {
        const struct findings_row *row = table_row(table, i);
        write_title(summary, table, row);
        write_paragraph(summary, table_text(table, row->message));
        if (i >= MOST_IN_FULL)
            continue;
        write_lines(summary, table_text(table, row->advice));
        write_command(summary, table_text(table, row->command));
    }
    if (table->row_count > MOST_IN_FULL)
        summary_suggest(summary, "table findings", "--format json", "all findings, with their advice");
}

// ---- The whole screen

static void (*const sections[])(struct summary *) = {
    summary_headline,       summary_findings, summary_serving,    summary_steps, summary_coupled, summary_devices,
    summary_kernel_classes, summary_builds,   summary_long_tasks, summary_tops,  summary_stacks,  summary_hangs,
};

static bool share_caveat(const struct suggestion *a, const struct suggestion *b)
{
    return a->caveat && b->caveat && strcmp(a->caveat, b->caveat) == 0;
}

// A command is never cut, as it is there to be copied.
static void write_suggestions(struct summary *summary)
{
    size_t count = min_size(summary->suggestions.count, MOST_SUGGESTIONS - 1), widest = 0, longest_purpose = 0;
    summary->suggestions.count = count;
    summary_suggest(summary, "tables", "", "all tables for this run");
    summary_heading(summary, "Next", "");
    VEC_EACH (suggestion, &summary->suggestions) {
        widest = max_size(widest, text_width(bytes_of(suggestion->command)));
        longest_purpose = max_size(longest_purpose, strlen(suggestion->purpose));
    }
    VEC_EACH (suggestion, &summary->suggestions) {
        buffer_add_text(summary->out, "  ");
        text_add_printable(summary->out, bytes_of(suggestion->command));
        if (widest + longest_purpose + 6 <= summary->style.width) {
            buffer_repeat(summary->out, " ", widest + 2 - text_width(bytes_of(suggestion->command)));
            style_ink(summary->style, INK_DIM, summary->out);
            buffer_format(summary->out, "# %s", suggestion->purpose);
            style_ink(summary->style, INK_PLAIN, summary->out);
        }
        buffer_add_char(summary->out, '\n');
        bool is_last = suggestion == vec_last(&summary->suggestions);
        if (suggestion->caveat && (is_last || !share_caveat(suggestion, suggestion + 1))) {
            bool is_shared = suggestion > summary->suggestions.items && share_caveat(suggestion - 1, suggestion);
            style_ink(summary->style, INK_DIM, summary->out);
            const char *caveat = heap_format(summary->heap, "%s%s", is_shared ? "each: " : "", suggestion->caveat);
            buffer_add_text(summary->out, "    # ");
            text_add_wrapped(summary->out, summary->style, bytes_of(caveat), strlen("    # "));
            style_ink(summary->style, INK_PLAIN, summary->out);
        }
    }
}

void summary_write(const struct run_result *result, struct style style, const char *selector, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? min_size(style.width, WIDEST) : WIDTH_IN_A_FILE;
    struct summary summary = summary_of(result, style, &heap);
    summary.selector = selector;
    summary.out = out;
    for (size_t i = 0; i < COUNT_OF(sections) && !summary_is_experiment(&summary); i++)
        sections[i](&summary);
    summary_experiment(&summary);
    if (selector)
        write_suggestions(&summary);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}

bool summary_write_markdown(const struct run_result *result, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct summary summary = summary_of(result, (struct style){.unicode = true}, &heap);
    summary.out = out;
    if (!summary_is_experiment(&summary))
        return false;
    summary_experiment_markdown(&summary);
    if (heap_failed(&heap))
        heap_fail(out->heap);
    return true;
}
