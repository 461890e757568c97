#include "analyze/coupled/components.h"
#include "analyze/coupled/run_regions.h"
#include "analyze/coupled/stages.h"
#include "analyze/device/devices.h"
#include "analyze/device/gpu.h"
#include "analyze/device/kernels.h"
#include "analyze/findings/findings.h"
#include "analyze/memory/memory.h"
#include "analyze/operators/hlo_categories.h"
#include "analyze/operators/operators.h"
#include "analyze/samples/functions.h"
#include "analyze/samples/hot_path.h"
#include "analyze/samples/lines.h"
#include "analyze/samples/profiles.h"
#include "analyze/samples/threads.h"
#include "analyze/spans/spans.h"
#include "analyze/steps/step_means.h"
#include "analyze/trials/causes.h"
#include "analyze/trials/comparisons.h"
#include "analyze/trials/metrics.h"
#include "analyze/trials/runs.h"
#include "analyze/workers/workers.h"
#include "output/summary/sections.h"

#include <assert.h>

// Lines longer than this are hard to follow, however wide the terminal is.
enum { WIDEST = 120, WIDTH_IN_A_FILE = 100, BAR_WIDTH = 20, MOST_SUGGESTIONS = 4 };

static const struct request requests[] = {
    {&hlo_categories_analysis, DELIVER_MERGED},
    {&functions_analysis, DELIVER_ROWS},
    {&lines_analysis, DELIVER_ROWS},
    {&hot_path_analysis, DELIVER_ROWS},
    {&profiles_analysis, DELIVER_MERGED},
    {&threads_analysis, DELIVER_MERGED},
    {&workers_analysis, DELIVER_ROWS},
    {&workers_analysis, DELIVER_MERGED},
    {&step_means_analysis, DELIVER_ROWS},
    {&step_means_analysis, DELIVER_MERGED},
    {&gpu_analysis, DELIVER_MERGED},
    {&devices_analysis, DELIVER_ROWS, TRAIT_OPERATORS},
    {&memory_analysis, DELIVER_MERGED},
    {&operators_analysis, DELIVER_MERGED},
    {&kernels_analysis, DELIVER_MERGED},
    {&spans_analysis, DELIVER_MERGED, TRAIT_OPERATORS | TRAIT_DEVICE | TRAIT_TOTALS},
    {&findings_analysis, DELIVER_ROWS},
    {&stages_analysis, DELIVER_ROWS},
    {&components_analysis, DELIVER_ROWS},
    {&run_regions_analysis, DELIVER_ROWS},
    {&runs_analysis, DELIVER_ROWS},
    {&metrics_analysis, DELIVER_ROWS},
    {&comparisons_analysis, DELIVER_ROWS},
    {&causes_analysis, DELIVER_ROWS},
};

static void (*const sections[])(struct summary *) = {
    summary_headline, summary_findings, summary_steps, summary_coupled, summary_devices, summary_tops, summary_stacks,
};

const struct request *summary_requests(size_t *count)
{
    *count = COUNT_OF(requests);
    return requests;
}

const struct table *summary_table(const struct summary *summary, const struct analysis *analysis,
                                  enum delivery delivery)
{
    size_t index = 0;
    while (requests[index].analysis != analysis || requests[index].delivery != delivery) {
        index++;
        assert(index < COUNT_OF(requests));
    }
    return summary->result->tables[index];
}

void summary_heading(struct summary *summary, const char *title, const char *remark)
{
    buffer_add_char(summary->out, '\n');
    style_ink(summary->style, INK_BOLD, summary->out);
    buffer_add_text(summary->out, title);
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_repeat(summary->out, "  ", *remark != '\0');
    text_add_wrapped(summary->out, summary->style, bytes_of(remark), text_width(bytes_of(title)) + 2);
}

struct grid summary_grid(const struct summary *summary)
{
    return (struct grid){.heap = summary->heap, .style = summary->style, .indent = 2};
}

void summary_suggest(struct summary *summary, const char *command, const char *options, const char *purpose)
{
    const char *line = heap_format(summary->heap, "tracelode %s %s%s%s", command,
                                   summary->selector ? summary->selector : "", *options ? " " : "", options);
    vec_push(summary->heap, &summary->suggestions, (struct suggestion){line, purpose});
}

void summary_duration(struct summary *summary, struct grid *grid, int64_t ns)
{
    if (ns != UNKNOWN)
        add_duration(&summary->cell, summary->style, ns);
    grid_take_cell(grid, &summary->cell);
}

void summary_share(struct summary *summary, struct grid *grid, int64_t part, int64_t whole)
{
    if (percent_cell(part, whole) != UNKNOWN)
        add_readable_cell(&summary->cell, summary->style, COLUMN_PERCENT, percent_cell(part, whole));
    grid_take_cell(grid, &summary->cell);
}

void summary_bar(struct summary *summary, struct grid *grid, int64_t part, int64_t whole)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    size_t length = (size_t)min_i64(max_i64(percent_cell(part, whole), 0), 10000) * BAR_WIDTH * 8 / 10000;
    buffer_repeat(&summary->cell, style_pick(summary->style, "█", "#"),
                  (length + (summary->style.unicode ? 0 : 4)) / 8);
    buffer_add_text(&summary->cell, style_pick(summary->style, eighths[length % 8], ""));
    grid_take_cell(grid, &summary->cell);
}

// A command is never cut, as it is there to be copied.
static void write_suggestions(struct summary *summary)
{
    size_t count = min_size(summary->suggestions.count, MOST_SUGGESTIONS - 1), widest = 0, longest_purpose = 0;
    summary->suggestions.count = count;
    summary_suggest(summary, "tables", "", "all that this run has");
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
    }
}

void summary_write(const struct run_result *result, struct style style, const char *selector, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? min_size(style.width, WIDEST) : WIDTH_IN_A_FILE;
    struct summary summary = {result, style, selector, &heap, out, {.heap = &heap}, {0}};
    for (size_t i = 0; i < COUNT_OF(sections) && !summary_is_experiment(&summary); i++)
        sections[i](&summary);
    summary_experiment(&summary);
    if (selector)
        write_suggestions(&summary);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}
