#include "output/comparison.h"

#include "output/escape.h"
#include "output/figures.h"
#include "output/grid.h"
#include "output/names.h"

enum { WIDTH_IN_A_FILE = 120, MARKDOWN_NAME_WIDTH = 100 };

struct writing {
    const struct diff *diff;
    struct style style;
    bool markdown;
    struct heap *heap;
    struct buffer *out, cell;
};

static void add_figure(struct buffer *out, struct style style, const struct diff *diff, double value,
                       const char *share_unit)
{
    if (diff->kind == DIFF_FUNCTIONS)
        buffer_format(out, "%.*f%s", fabs(value) < 0.95 ? 2 : 1, value, share_unit);
    else
        add_duration(out, style, llround(fmax(-0x1p62, fmin(value, 0x1p62))));
}

void add_change(struct buffer *out, struct style style, const struct diff *diff, const struct change *change)
{
    buffer_repeat(out, "+", change_of(change) > 0);
    add_figure(out, style, diff, change_of(change), " points");
    if (change == &diff->whole && change->before > 0)
        buffer_format(out, " (%+.1f%%)", 100 * change_of(change) / change->before);
}

static void write_title(struct writing *w, const char *title, const char *remark)
{
    if (w->markdown) {
        buffer_format(w->out, "**%s**%s%s\n\n", title, *remark ? " " : "", remark);
        return;
    }
    style_ink(w->style, INK_BOLD, w->out);
    buffer_add_text(w->out, title);
    style_ink(w->style, INK_PLAIN, w->out);
    buffer_repeat(w->out, "  ", *remark != '\0');
    text_add_wrapped(w->out, w->style, bytes_of(remark), text_width(bytes_of(title)) + 2);
}

static void write_whole(struct writing *w)
{
    const struct diff *diff = w->diff;
    const struct change *whole = &diff->whole;
    struct buffer title = {.heap = w->heap}, remark = {.heap = w->heap};
    if (!diff->has_whole) {
        write_title(w, "Shares of self weight", "");
        return;
    }
    buffer_format(&title, "%s %s: ", diff->per_step ? "A step" : "The run",
                  whole->verdict == VERDICT_GREW     ? "is slower"
                  : whole->verdict == VERDICT_SHRANK ? "is faster"
                  : whole->verdict == VERDICT_SAME   ? "is unchanged"
                                                     : "changed by no more than noise");
    add_change(&title, w->style, diff, whole);
    add_figure(&remark, w->style, diff, whole->before, "");
    buffer_add_text(&remark, style_pick(w->style, " → ", " -> "));
    add_figure(&remark, w->style, diff, whole->after, "");
    if (!isnan(whole->noise)) {
        buffer_add_text(&remark, ", noise ");
        add_figure(&remark, w->style, diff, whole->noise, "");
    }
    write_title(w, buffer_text(&title), buffer_text(&remark));
}

static void add_count_of(struct buffer *out, const struct diff *diff, const struct diff_count *count)
{
    if (diff->kind == DIFF_FUNCTIONS) {
        add_count(out, count->weight);
        buffer_format(out, " %s", diff->unit);
        return;
    }
    add_counted(out, count->steps, "step");
    buffer_add_text(out, " on ");
    add_counted(out, (int64_t)count->workers, "worker");
}

static void write_basis(struct writing *w)
{
    const struct diff *diff = w->diff;
    struct buffer text = {.heap = w->heap};
    if (diff->per_step || diff->kind == DIFF_FUNCTIONS) {
        buffer_add_text(&text, diff->per_step ? "Figures are means for a step: " : "From ");
        add_count_of(&text, diff, &diff->before);
        buffer_add_text(&text, " before, and ");
        add_count_of(&text, diff, &diff->after);
        buffer_add_text(&text, " after.");
    } else {
        buffer_add_text(&text, "Figures are totals, so both runs must do the same work.");
    }
    if (diff->before.workers > 1 || diff->after.workers > 1)
        buffer_repeat(&text, " Each is that of the slowest worker or, for waiting, of the one that waits least.",
                      diff->kind != DIFF_FUNCTIONS);
    if (diff->kind == DIFF_FUNCTIONS)
        buffer_add_text(&text,
                        " A share also grows when other functions get faster, and a uniform slowdown does not show.");
    if (diff->has_whole ? isnan(diff->whole.noise) : diff->changes.count && isnan(diff->changes.items[0].noise))
        buffer_add_text(&text, diff->kind == DIFF_FUNCTIONS
                                   ? " Noise could not be judged, as the weights are not samples."
                               : diff->kind == DIFF_REGIONS
                                   ? " Noise could not be judged."
                                   : " Noise could not be judged: that takes 3 steps or more on each side.");
    text_add_wrapped(w->out, w->markdown ? (struct style){0} : w->style, buffer_bytes(&text), 0);
}

static void add_remark(struct buffer *out, struct style style, const struct change *change)
{
    const char *arrow = style_pick(style, " → ", " -> ");
    if (change->shape_after.size) {
        buffer_format(out, "%.*s%s%.*s", BYTES_ARG(change->shape_before), arrow, BYTES_ARG(change->shape_after));
    } else if (change->verdict < VERDICT_APPEARED && fabs(change->calls_after - change->calls_before) >= 0.5) {
        buffer_format(out, "calls %.0f%s%.0f", change->calls_before, arrow, change->calls_after);
    }
}

static void add_cells(struct writing *w, struct grid *grid, const struct change *change)
{
    add_change(&w->cell, w->style, w->diff, change);
    grid_take_cell(grid, &w->cell);
    add_figure(&w->cell, w->style, w->diff, change->before, "%");
    grid_take_cell(grid, &w->cell);
    add_figure(&w->cell, w->style, w->diff, change->after, "%");
    grid_take_cell(grid, &w->cell);
    grid_add_cell(grid, fabs(change_of(change)) <= change->noise ? BYTES("within noise") : BYTES(""));
    if (w->diff->kind == DIFF_OPERATORS)
        grid_add_cell(grid, strcmp(change->table, "kernels") == 0 ? BYTES("kernel") : BYTES("host"));
    grid_add_cell(grid, change->name);
    add_remark(&w->cell, w->style, change);
    grid_take_cell(grid, &w->cell);
}

static void write_markdown_grid(struct writing *w, const struct grid *grid)
{
    VEC_EACH (column, &grid->columns)
        buffer_format(w->out, "| %s ", column->heading);
    buffer_add_text(w->out, "|\n");
    VEC_EACH (column, &grid->columns)
        buffer_add_text(w->out, column->fit == FIT_FIGURE ? "|--:" : "|---");
    for (size_t i = 0; i < grid->cells.count; i++) {
        buffer_add_text(w->out, i % grid->columns.count ? " | " : i ? " |\n| " : "|\n| ");
        name_add_shortened(&w->cell, w->style, grid->cells.items[i], MARKDOWN_NAME_WIDTH);
        add_markdown_text(w->out, buffer_bytes(&w->cell));
        w->cell.count = 0;
    }
    buffer_add_text(w->out, " |\n");
}

static enum verdict section_of(const struct change *change)
{
    return change->verdict != VERDICT_NOISE ? change->verdict : change_of(change) > 0 ? VERDICT_GREW : VERDICT_SHRANK;
}

static void write_section(struct writing *w, enum verdict section, size_t limit)
{
    static const char *const titles[] = {"Grew", "Shrank", "Appeared", "Vanished"};
    const struct diff *diff = w->diff;
    struct grid grid = {.heap = w->heap, .style = w->style, .indent = 2};
    grid_add_column(&grid, "change", FIT_FIGURE);
    grid_add_column(&grid, "before", FIT_FIGURE);
    grid_add_column(&grid, "after", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    if (diff->kind == DIFF_OPERATORS)
        grid_add_column(&grid, "time on", FIT_WORD);
    grid_add_column(&grid, "name", diff->kind == DIFF_REGIONS ? FIT_PATH : FIT_NAME);
    grid_add_column(&grid, "", FIT_ASIDE);
    size_t count = 0, beyond_noise = 0;
    bool falls = section == VERDICT_SHRANK || section == VERDICT_VANISHED;
    for (size_t i = 0; i < diff->changes.count; i++) {
        const struct change *change = &diff->changes.items[falls ? diff->changes.count - 1 - i : i];
        if (section_of(change) != section)
            continue;
        beyond_noise += !(fabs(change_of(change)) <= change->noise);
        if (count++ < limit)
            add_cells(w, &grid, change);
    }
    if (!count || heap_failed(w->heap))
        return;
    struct buffer remark = {.heap = w->heap};
    if (count > limit)
        buffer_format(&remark, "the top %zu of %zu", limit, count);
    if (count > limit && beyond_noise < count)
        buffer_format(&remark, ", of which %zu beyond noise", beyond_noise);
    buffer_add_char(w->out, '\n');
    write_title(w, titles[section], buffer_text(&remark));
    if (w->markdown)
        write_markdown_grid(w, &grid);
    else
        grid_write(&grid, w->out);
}

void comparison_write(const struct diff *diff, struct style style, bool markdown, size_t limit, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? style.width : WIDTH_IN_A_FILE;
    struct writing w = {diff, style, markdown, &heap, out, {.heap = &heap}};
    write_whole(&w);
    write_basis(&w);
    for (enum verdict section = VERDICT_GREW; section <= VERDICT_VANISHED; section++)
        write_section(&w, section, limit);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}
