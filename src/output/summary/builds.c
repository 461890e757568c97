// The sections for a build: its parallelism from the build tool's log, and what the compiler spent its time on.
#include "analyze/builds/tables.h"
#include "analyze/findings/wording.h"
#include "output/summary/sections.h"

enum { TOP_ROWS = 3, TOP_HEADERS = 5, TOP_STEPS_ALONE = 8, LEAST_HUNDREDTHS_PCT = 10, CURVE_WIDTH = 60 };

bool summary_is_build(const struct summary *summary)
{
    return summary_table(summary, &compilations_analysis, DELIVER_MERGED)->row_count ||
           summary_table(summary, &build_analysis, DELIVER_ROWS)->row_count;
}

static bool matters(int64_t ns, int64_t whole_ns) { return percent_cell(ns, whole_ns) >= LEAST_HUNDREDTHS_PCT; }

// A grid whose rows start with add_share.
static struct grid grid_of(const struct summary *summary, const char *first, const char *second)
{
    struct grid grid = summary_grid(summary);
    grid_add_column(&grid, first, FIT_FIGURE);
    grid_add_column(&grid, "share", FIT_FIGURE);
    grid_add_column(&grid, second, FIT_FIGURE);
    return grid;
}

static void add_share(struct summary *summary, struct grid *grid, int64_t ns, int64_t whole_ns)
{
    summary_duration(summary, grid, ns);
    summary_share(summary, grid, ns, whole_ns);
}

static void add_files(struct summary *summary, struct grid *grid, int64_t count)
{
    add_count(&summary->cell, count);
    grid_take_cell(grid, &summary->cell);
}

static void write_list(struct summary *summary, struct grid *grid, const char *title, const char *remark)
{
    if (!grid->cells.count)
        return;
    summary_heading(summary, title, remark);
    grid_write(grid, summary->out);
}

// ---- The build tool's log

// A character for each 60th of the build, as high as its mean number of jobs. A row of the curve holds until the next.
static void write_curve(struct summary *summary, const struct build_row *build)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, letters[] = "_.:-=+*#";
    const struct table *curve = summary_table(summary, &build_curve_analysis, DELIVER_ROWS);
    if (!curve->row_count || build->length_ns <= 0 || build->max_jobs < 2)
        return;
    const struct build_curve_row *rows = table_row(curve, 0);
    double areas[CURVE_WIDTH] = {0}, scale = CURVE_WIDTH / (double)build->length_ns;
    for (size_t i = 0; i < curve->row_count; i++) {
        double from = ((double)rows[i].time_ns - (double)rows->time_ns) * scale;
        double to =
            i + 1 < curve->row_count ? ((double)rows[i + 1].time_ns - (double)rows->time_ns) * scale : CURVE_WIDTH;
        for (int at = 0; at < CURVE_WIDTH; at++)
            areas[at] += fmax(fmin(to, at + 1) - fmax(from, at), 0) * cell_real(rows[i].mean_jobs);
    }
    buffer_add_text(summary->out, "  jobs  ");
    for (int at = 0; at < CURVE_WIDTH; at++) {
        long level = lround(fmin(fmax(areas[at] / (double)build->max_jobs * 8 - 1, 0), 7));
        buffer_add(summary->out, summary->style.unicode ? bytes_of(blocks[level]) : (struct bytes){letters + level, 1});
    }
    buffer_add_char(summary->out, '\n');
}

static void write_schedule(struct summary *summary, bool has_compilations)
{
    const struct table *builds = summary_table(summary, &build_analysis, DELIVER_ROWS);
    if (!builds->row_count)
        return;
    struct heap *heap = summary->heap;
    const struct build_row *build = table_row(summary_table(summary, &build_analysis, DELIVER_MERGED), 0);
    struct buffer remark = {.heap = heap};
    add_duration(&remark, summary->style, build->length_ns);
    buffer_format(&remark, " for %s", say_counted(heap, build->steps, "step"));
    if (builds->row_count > 1)
        buffer_format(&remark, ", in the longest of %zu logs", builds->row_count);
    else if (build->mean_jobs != UNKNOWN)
        buffer_format(&remark, ", %.1f at a time and at most %lld; one runs alone for %s of it",
                      cell_real(build->mean_jobs), (long long)build->max_jobs,
                      say_share(heap, build->alone_ns, build->length_ns));
    summary_heading(summary, "Build", buffer_text(&remark));
    if (builds->row_count == 1)
        write_curve(summary, build);
    struct table steps = summary_largest(summary, summary_table(summary, &build_steps_analysis, DELIVER_ROWS),
                                         "weighted_ns", has_compilations ? TOP_ROWS : TOP_STEPS_ALONE);
    struct grid grid = grid_of(summary, "weighted", "alone");
    grid_add_column(&grid, "took", FIT_FIGURE);
    grid_add_column(&grid, "step", FIT_PATH);
    TABLE_EACH (const struct build_steps_row, row, &steps) {
        add_share(summary, &grid, row->weighted_ns, build->length_ns);
        summary_duration(summary, &grid, row->alone_ns ? row->alone_ns : UNKNOWN);
        summary_duration(summary, &grid, row->total_ns);
        grid_add_cell(&grid, table_text(&steps, row->name));
    }
    grid_write(&grid, summary->out);
    summary_suggest(summary, "table build_steps", "--sort alone_ns", "the steps that run alone");
}

// ---- The compiler's traces

static void write_files(struct summary *summary, const struct compilations_row *all)
{
    struct heap *heap = summary->heap;
    struct buffer remark = {.heap = heap};
    add_duration(&remark, summary->style, all->total_ns);
    buffer_format(&remark, " for %s: headers %s, templates outside headers %s", say_counted(heap, all->files, "file"),
                  say_share(heap, all->headers_ns, all->total_ns), say_share(heap, all->templates_ns, all->total_ns));
    if (all->backend_ns != UNKNOWN)
        buffer_format(&remark, ", back end %s", say_share(heap, all->backend_ns, all->total_ns));
    summary_heading(summary, "Compiler", buffer_text(&remark));
    if (all->files < 2)
        return;
    struct table files =
        summary_largest(summary, summary_table(summary, &compilations_analysis, DELIVER_ROWS), "total_ns", TOP_ROWS);
    struct grid grid = grid_of(summary, "total", "headers");
    grid_add_column(&grid, "back end", FIT_FIGURE);
    grid_add_column(&grid, "file", FIT_PATH);
    TABLE_EACH (const struct compilations_row, row, &files) {
        add_share(summary, &grid, row->total_ns, all->total_ns);
        summary_duration(summary, &grid, row->headers_ns);
        summary_duration(summary, &grid, row->backend_ns);
        grid_add_cell(&grid, table_text(&files, row->worker));
    }
    grid_write(&grid, summary->out);
}

static const char *costliest_chain(struct summary *summary, struct bytes header)
{
    const struct table *chains = summary_table(summary, &include_chains_analysis, DELIVER_MERGED);
    const struct include_chains_row *best = NULL;
    TABLE_EACH (const struct include_chains_row, row, chains)
        if (row->path > 0 && (!best || row->self_ns > best->self_ns) &&
            bytes_equal(chain_last(chains, (uint32_t)row->path), header))
            best = row;
    return best ? say_chain(summary->heap, chains, (uint32_t)best->path) : header.data;
}

static void write_headers(struct summary *summary, int64_t whole_ns)
{
    struct table headers =
        summary_largest(summary, summary_table(summary, &headers_analysis, DELIVER_MERGED), "charged_ns", TOP_HEADERS);
    struct grid grid = grid_of(summary, "time", "files");
    grid_add_column(&grid, "costliest include chain", FIT_PATH);
    TABLE_EACH (const struct headers_row, row, &headers) {
        if (!matters(row->charged_ns, whole_ns))
            continue;
        add_share(summary, &grid, row->charged_ns, whole_ns);
        add_files(summary, &grid, row->files);
        grid_add_cell(&grid, bytes_of(costliest_chain(summary, table_text(&headers, row->name))));
    }
    write_list(summary, &grid, "Costly headers", "a library header counts with all that it includes");
    if (grid.cells.count)
        summary_suggest(summary, "table headers", "--sort charged_ns", "more headers");
}

static void write_compiled(struct summary *summary, const struct analysis *analysis, const char *title,
                           const char *remark, int64_t whole_ns)
{
    struct table rows =
        summary_largest(summary, summary_table(summary, analysis, DELIVER_MERGED), "total_ns", TOP_ROWS);
    struct grid grid = grid_of(summary, "time", "files");
    grid_add_column(&grid, "name", FIT_NAME);
    TABLE_EACH (const struct compiled_row, row, &rows) {
        if (!matters(row->total_ns, whole_ns))
            continue;
        add_share(summary, &grid, row->total_ns, whole_ns);
        add_files(summary, &grid, row->files);
        grid_add_cell(&grid, table_text(&rows, row->name));
    }
    write_list(summary, &grid, title, remark);
    if (grid.cells.count)
        summary_suggest(summary, heap_format(summary->heap, "table %s", analysis->table.name), "",
                        analysis == &compiled_functions_analysis ? "more functions" : "more templates");
}

void summary_builds(struct summary *summary)
{
    const struct compilations_row *all =
        table_first_row(summary_table(summary, &compilations_analysis, DELIVER_MERGED));
    write_schedule(summary, all->files > 0);
    if (all->files <= 0)
        return;
    write_files(summary, all);
    write_headers(summary, all->total_ns);
    write_compiled(summary, &template_families_analysis, "Costly templates", "summed over their arguments",
                   all->total_ns);
    write_compiled(summary, &compiled_functions_analysis, "Costly functions", "in the back end", all->total_ns);
}
