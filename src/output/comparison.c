// Words the notes of a diff, and lays its changes out in grids, as text or as Markdown.
#include "output/comparison.h"

#include "base/sort.h"
#include "compare/device_measures.h"
#include "compare/outside_measures.h"
#include "output/escape.h"
#include "output/figures.h"
#include "output/grid.h"

// ---- Notes

enum { MOST_JOBS_NAMED = 5 };

// A time or a weight, in the diff's unit.
static void add_diff_amount(struct buffer *out, struct style style, const struct diff *diff, double value)
{
    int64_t amount = llround(fmax(-0x1p62, fmin(value, 0x1p62)));
    if (strcmp(diff->unit, "ns") == 0)
        add_duration(out, style, amount);
    else if (strcmp(diff->unit, "bytes") == 0)
        add_size(out, amount);
    else
        add_count(out, amount);
}

void add_diff_growth(struct buffer *out, struct style style, const struct diff *diff, const struct movement *movement)
{
    buffer_repeat(out, "+", movement_change(movement) > 0);
    add_diff_amount(out, style, diff, movement_change(movement));
    buffer_repeat(out, " samples", strcmp(diff->unit, "samples") == 0);
    if (movement->before > 0)
        buffer_format(out, " (%+.1f%%)", 100 * movement_change(movement) / movement->before);
}

struct notes_builder {
    const struct diff *diff;
    struct style style;
    struct buffer text;
    struct comparison_notes notes;
};

static const char *take_text(struct notes_builder *n)
{
    const char *text = heap_text(n->text.heap, buffer_bytes(&n->text));
    n->text.count = 0;
    return text;
}

static void end_caution(struct notes_builder *n)
{
    const char *text = take_text(n);
    vec_push(n->text.heap, &n->notes.cautions, text);
}

static void add_sizes(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    for (int i = 0; i < 2; i++) {
        const struct diff_count *count = i ? &diff->after : &diff->before;
        if (diff->kind == DIFF_FUNCTIONS && strcmp(count->side->unit, "ns") == 0) {
            add_duration(&n->text, n->style, count->weight);
        } else if (diff->kind == DIFF_FUNCTIONS) {
            bool are_events = strcmp(count->side->unit, "count") == 0 && count->side->profiles.event;
            add_count(&n->text, count->weight);
            buffer_format(&n->text, " %s", are_events ? count->side->profiles.event : count->side->unit);
        } else {
            add_counted(&n->text, count->steps, "step");
            buffer_add_text(&n->text, " on ");
            add_counted(&n->text, (int64_t)count->workers, "worker");
        }
        buffer_add_text(&n->text, i ? " after." : " before, and ");
    }
}

static void describe_stacks(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    buffer_add_text(&n->text, "From ");
    add_sizes(n);
    if (diff->shares) {
        buffer_add_text(&n->text,
                        " A share also grows when other functions get faster, and a uniform slowdown does not show.");
        if (diff->changes.count && isnan(diff->changes.items[0].figure.noise))
            buffer_add_text(&n->text, " Noise could not be judged, as the weights are not samples.");
    } else {
        buffer_add_text(&n->text, " Figures are totals, so both recordings must cover the same work; if they do not, "
                                  "use --shares. The noise of the total could not be judged.");
    }
}

static void describe_spans(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    if (diff->per_step) {
        buffer_add_text(&n->text, "Figures are means per step: ");
        add_sizes(n);
    } else {
        buffer_add_text(&n->text, "Figures are totals, so both runs must do the same work.");
    }
    if (diff->of_compiler)
        buffer_add_text(
            &n->text, " They are summed over the compiled files, and a header's calls are the files that include it.");
    else if (diff->summed && diff->kind != DIFF_BUILDS)
        buffer_format(&n->text, " The workers are separate jobs, and are summed: %zu before, and %zu after.",
                      diff->before.workers, diff->after.workers);
    else if (!diff->summed && (diff->before.workers > 1 || diff->after.workers > 1))
        buffer_add_text(&n->text,
                        " Each figure is from the slowest worker; waiting time is from the worker that waits least.");
    if (isnan(diff->whole.figure.noise))
        buffer_add_text(&n->text, diff->kind == DIFF_REGIONS || diff->kind == DIFF_BUILDS
                                      ? " Noise could not be judged."
                                      : " Noise could not be judged: that needs at least 3 steps on each side.");
}

static void note_warm_up(struct notes_builder *n, bool is_after)
{
    const struct unmatched_steps *steps = is_after ? &n->diff->alignment.after : &n->diff->alignment.before;
    if (!steps->count)
        return;
    buffer_format(&n->text, "%s, ", is_after ? "After" : "Before");
    if (steps->count == 1)
        buffer_format(&n->text, "step %s (", steps->first);
    else
        buffer_format(&n->text, "steps %s to %s (", steps->first, steps->last);
    add_diff_amount(&n->text, n->style, n->diff, steps->length_ns);
    buffer_format(&n->text, ") %s like warm-up, and the run %s has nothing like it. ",
                  steps->count == 1 ? "looks" : "look", is_after ? "before" : "after");
    buffer_add_text(&n->text, is_after && n->diff->alignment.whole_after.steps
                                  ? "That time counts in the total, but not in the rows."
                                  : "That time is left out.");
    end_caution(n);
}

static void note_steps(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    note_warm_up(n, false);
    note_warm_up(n, true);
    if (diff->alignment.whole_after.steps && !diff->alignment.after.count) {
        buffer_add_text(
            &n->text, "In the run after, the remaining warm-up is left out of the total too, but counts in the rows.");
        end_caution(n);
    }
    if (diff->has_cycle) {
        buffer_add_text(&n->text, "There is time between the steps. With it, a step changed by ");
        add_diff_growth(&n->text, n->style, diff, &diff->cycle);
        buffer_add_text(&n->text, movement_change(&diff->cycle) && movement_is_noise(&diff->cycle)
                                      ? ", which is within noise."
                                      : ".");
        end_caution(n);
    }
}

static void note_lone_jobs(struct notes_builder *n, const struct diff_side *side, const struct diff_side *other,
                           const char *when)
{
    size_t count = 0;
    VEC_EACH (name, &side->jobs.names.strings) {
        if (strpool_find(&other->jobs.names, *name) || count++ >= MOST_JOBS_NAMED)
            continue;
        if (count == 1)
            buffer_format(&n->text, "Only the total %s includes ", when);
        buffer_format(&n->text, "%s%.*s", count > 1 ? ", " : "", BYTES_ARG(*name));
    }
    if (count > MOST_JOBS_NAMED)
        buffer_format(&n->text, " and %zu more", count - MOST_JOBS_NAMED);
    if (count) {
        buffer_add_char(&n->text, '.');
        end_caution(n);
    }
}

static void note_weights(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    const struct side_profiles *before = &diff->before.side->profiles, *after = &diff->after.side->profiles;
    if (strcmp(diff->unit, "samples") == 0 && (before->period_ns > 0 || after->period_ns > 0)) {
        buffer_add_text(&n->text,
                        "Only some of the profiles state their sampling period, so all are assumed to have the same.");
        end_caution(n);
    } else if ((before->mixed_periods && diff->before.scale != 1) || (after->mixed_periods && diff->after.scale != 1)) {
        buffer_add_text(&n->text, "The profiles of one side have different sampling periods. The total is exact, and "
                                  "the rows use the mean period.");
        end_caution(n);
    }
    if (diff->before.idle || diff->after.idle) {
        buffer_add_text(&n->text, "Idle samples are left out of the total: ");
        add_diff_amount(&n->text, n->style, diff, diff->before.idle);
        buffer_add_text(&n->text, " before, and ");
        add_diff_amount(&n->text, n->style, diff, diff->after.idle);
        buffer_add_text(&n->text, " after.");
        end_caution(n);
    }
}

static void note_devices(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    if (!is_device_measure(diff->device_table))
        return;
    buffer_format(
        &n->text,
        "The devices differ (%s before, %s after), so their time is compared by operator%s, and not by kernel.",
        diff->before.side->device, diff->after.side->device,
        strcmp(diff->device_table, DEVICE_SHAPES) == 0 ? " and shape" : "");
    end_caution(n);
}

// Says how to get a name for the largest change, if it has none.
static void note_unnamed_time(struct notes_builder *n)
{
    const struct diff *diff = n->diff;
    if (!diff->changes.count || strcmp(diff->outside_measure, OUTSIDE_BY_FRAME) == 0)
        return;
    const struct change *first = diff->changes.items, *last = vec_last(&diff->changes),
                        *largest = change_of(first) >= -change_of(last) ? first : last;
    if (!bytes_is(largest->name, OUTSIDE_UNNAMED) || movement_is_noise(&largest->figure) || !change_of(largest))
        return;
    buffer_add_text(&n->text, "The largest change is outside every op. To see it by Python function, record both "
                              "sides with with_stack=True");
    buffer_add_text(&n->text, strcmp(diff->outside_measure, OUTSIDE_IN_STEPS) == 0
                                  ? ", and save any saved run again with this release."
                                  : ".");
    end_caution(n);
}

struct comparison_notes comparison_notes_of(struct heap *heap, const struct diff *diff, struct style style)
{
    struct notes_builder n = {diff, style, {.heap = heap}};
    (diff->kind == DIFF_FUNCTIONS ? describe_stacks : describe_spans)(&n);
    n.notes.basis = take_text(&n);
    note_devices(&n);
    note_unnamed_time(&n);
    if (diff->per_step)
        note_steps(&n);
    if (diff->summed) {
        note_lone_jobs(&n, diff->before.side, diff->after.side, "before");
        note_lone_jobs(&n, diff->after.side, diff->before.side, "after");
    }
    if (diff->kind == DIFF_FUNCTIONS && !diff->shares)
        note_weights(&n);
    return n.notes;
}

// ---- The whole, and the sections of rows

enum { WIDTH_IN_A_FILE = 120, MARKDOWN_NAME_WIDTH = 100 };

struct comparison_writer {
    const struct diff *diff;
    struct style style;
    bool markdown;
    struct heap *heap;
    struct buffer *out, cell;
};

static void add_share(struct buffer *out, double value, const char *unit)
{
    buffer_format(out, "%.*f%s", fabs(value) < 0.95 ? 2 : 1, value, unit);
}

static void add_figure(struct comparison_writer *w, double value, const char *share_unit)
{
    if (w->diff->shares)
        add_share(&w->cell, value, share_unit);
    else
        add_diff_amount(&w->cell, w->style, w->diff, value);
}

const char *comparison_subject(const struct diff *diff)
{
    if (diff->kind == DIFF_BUILDS)
        return diff->of_compiler ? "Compiling" : "The build";
    return diff->per_step ? "A step" : diff->kind == DIFF_FUNCTIONS ? "The profile" : "The run";
}

static void write_title(struct comparison_writer *w, const char *title, const char *remark)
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

static void write_whole(struct comparison_writer *w)
{
    const struct diff *diff = w->diff;
    const struct movement *whole = &diff->whole.figure;
    enum change_verdict verdict = diff->whole.verdict;
    bool is_time = strcmp(diff->unit, "ns") == 0;
    struct buffer title = {.heap = w->heap}, remark = {.heap = w->heap};
    if (!diff->has_whole) {
        write_title(w, diff->shares ? "Shares of self weight" : "Self time", "");
        return;
    }
    buffer_format(&title, "%s %s: ", comparison_subject(diff),
                  verdict == VERDICT_GREW     ? is_time ? "is slower" : "is heavier"
                  : verdict == VERDICT_SHRANK ? is_time ? "is faster" : "is lighter"
                  : verdict == VERDICT_SAME   ? "is unchanged"
                                              : "changed by no more than noise");
    add_diff_growth(&title, w->style, diff, whole);
    add_diff_amount(&remark, w->style, diff, whole->before);
    buffer_add_text(&remark, style_pick(w->style, " → ", " -> "));
    add_diff_amount(&remark, w->style, diff, whole->after);
    if (!isnan(whole->noise)) {
        buffer_add_text(&remark, ", noise ");
        add_diff_amount(&remark, w->style, diff, whole->noise);
    }
    write_title(w, buffer_text(&title), buffer_text(&remark));
}

static void write_note(struct comparison_writer *w, const char *text)
{
    if (w->markdown) {
        add_markdown_text(w->out, bytes_of(text));
        buffer_add_char(w->out, '\n');
    } else {
        text_add_wrapped(w->out, w->style, bytes_of(text), 0);
    }
}

static void write_notes(struct comparison_writer *w)
{
    struct comparison_notes notes = comparison_notes_of(w->heap, w->diff, w->style);
    write_note(w, notes.basis);
    VEC_EACH (caution, &notes.cautions) {
        buffer_repeat(w->out, "\n", w->markdown);
        write_note(w, *caution);
    }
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

// Stalls in a few steps add as much noise as change. A change beyond the baseline's noise is marked as such a case.
static const char *noise_mark(const struct diff *diff, const struct movement *m)
{
    return !movement_is_noise(m)                                      ? ""
           : diff->per_step && movement_change(m) > m->baseline_noise ? "in some steps"
                                                                      : "within noise";
}

static const struct movement *total_of(const struct diff *diff, const struct change *change)
{
    return diff->shares ? &change->total_pct : &change->total;
}

static struct grid start_grid(struct comparison_writer *w)
{
    const struct diff *diff = w->diff;
    struct grid grid = {.heap = w->heap, .style = w->style, .indent = 2};
    grid_add_column(&grid, "change", FIT_FIGURE);
    grid_add_column(&grid, "before", FIT_FIGURE);
    grid_add_column(&grid, "after", FIT_FIGURE);
    if (diff->kind == DIFF_FUNCTIONS && !diff->shares)
        grid_add_column(&grid, "share", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    if (diff->kind == DIFF_OPERATORS)
        grid_add_column(&grid, "time on", FIT_WORD);
    grid_add_column(&grid, "name", diff->kind == DIFF_REGIONS ? FIT_PATH : FIT_NAME);
    grid_add_column(&grid, "", FIT_ASIDE);
    return grid;
}

static void add_cells(struct comparison_writer *w, struct grid *grid, const struct change *change, bool with_callees)
{
    const struct movement *m = with_callees ? total_of(w->diff, change) : &change->figure;
    buffer_repeat(&w->cell, "+", movement_change(m) > 0);
    add_figure(w, movement_change(m), " points");
    grid_take_cell(grid, &w->cell);
    add_figure(w, m->before, "%");
    grid_take_cell(grid, &w->cell);
    add_figure(w, m->after, "%");
    grid_take_cell(grid, &w->cell);
    if (w->diff->kind == DIFF_FUNCTIONS && !w->diff->shares) {
        const struct movement *share = with_callees ? &change->total_pct : &change->self_pct;
        buffer_format(&w->cell, "%.1f%%%s%5.1f%%", share->before, style_pick(w->style, " →", " ->"), share->after);
        grid_take_cell(grid, &w->cell);
    }
    grid_add_cell(grid, bytes_of(noise_mark(w->diff, m)));
    if (w->diff->kind == DIFF_OPERATORS)
        grid_add_cell(grid, strcmp(change->table, "kernels") == 0 ? BYTES("kernel")
                            : is_device_measure(change->table)    ? BYTES("device")
                                                                  : BYTES("host"));
    grid_add_cell(grid, change->name);
    add_remark(&w->cell, w->style, change);
    grid_take_cell(grid, &w->cell);
}

static void write_markdown_grid(struct comparison_writer *w, const struct grid *grid)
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

static void write_grid(struct comparison_writer *w, const char *title, const char *remark, struct grid *grid)
{
    if (heap_failed(w->heap))
        return;
    buffer_add_char(w->out, '\n');
    write_title(w, title, remark);
    if (w->markdown)
        write_markdown_grid(w, grid);
    else
        grid_write(grid, w->out);
}

// A function that came or went without weight of its own is only a caller.
static enum change_verdict section_of(const struct diff *diff, const struct change *change)
{
    if (diff->kind == DIFF_FUNCTIONS && !change_of(change))
        return VERDICT_SAME;
    return change->verdict != VERDICT_NOISE ? change->verdict : change_of(change) > 0 ? VERDICT_GREW : VERDICT_SHRANK;
}

static void write_section(struct comparison_writer *w, enum change_verdict section, size_t limit)
{
    static const char *const titles[] = {"Grew", "Shrank", "Appeared", "Vanished"};
    const struct diff *diff = w->diff;
    struct grid grid = start_grid(w);
    size_t count = 0, beyond = 0, within = 0; // the last two count the rows that are not shown
    bool falls = section == VERDICT_SHRANK || section == VERDICT_VANISHED;
    for (size_t i = 0; i < diff->changes.count; i++) {
        const struct change *change = &diff->changes.items[falls ? diff->changes.count - 1 - i : i];
        if (section_of(diff, change) != section)
            continue;
        if (count++ < limit)
            add_cells(w, &grid, change, false);
        else if (!isnan(change->figure.noise) && !(diff->per_step && isnan(diff->whole.figure.noise)))
            ++*(movement_is_noise(&change->figure) ? &within : &beyond);
    }
    struct buffer remark = {.heap = w->heap};
    if (count > limit)
        buffer_format(&remark, "the top %zu of %zu", limit, count);
    if (beyond && within)
        buffer_format(&remark, "; not shown: %zu beyond noise, %zu within", beyond, within);
    else if (beyond || within)
        buffer_format(&remark, "; not shown: %zu %s noise", beyond + within, beyond ? "beyond" : "within");
    if (count)
        write_grid(w, titles[section], buffer_text(&remark), &grid);
}

// With a single class, this would only repeat the kernels.
static void write_classes(struct comparison_writer *w)
{
    struct grid grid = start_grid(w);
    bool any_changed = false;
    VEC_EACH (change, &w->diff->classes) {
        any_changed |= change->verdict != VERDICT_SAME;
        add_cells(w, &grid, change, false);
    }
    if (any_changed && w->diff->classes.count > 1)
        write_grid(w, "Kernels by class", "", &grid);
}

static bool total_moved_more(const void *left, const void *right, const void *diff)
{
    const struct movement *a = total_of(diff, *(const struct change *const *)left),
                          *b = total_of(diff, *(const struct change *const *)right);
    double a_moved = fabs(movement_change(a)), b_moved = fabs(movement_change(b));
    return a_moved != b_moved ? a_moved > b_moved : a->before < b->before; // the innermost of a chain of callers
}

// Lists the functions whose callees changed. Left out are callers of nearly everything, which would only repeat the
// whole, and functions whose callees did not change, which would repeat their own row.
static void write_callers(struct comparison_writer *w, size_t limit)
{
    enum { NEARLY_ALL_PCT = 98, LEAST_CALLEES_PCT = 10 };
    VEC(const struct change *) callers = {0};
    VEC_EACH (change, &w->diff->changes) {
        const struct movement *total = total_of(w->diff, change);
        double of_callees = movement_change(total) - change_of(change);
        if (fabs(of_callees) * 100 > fabs(movement_change(total)) * LEAST_CALLEES_PCT && movement_change(total) &&
            !movement_is_noise(total) && fmin(change->total_pct.before, change->total_pct.after) < NEARLY_ALL_PCT)
            vec_push(w->heap, &callers, change);
    }
    vec_sort(w->heap, &callers, total_moved_more, w->diff);
    struct grid grid = start_grid(w);
    for (size_t i = 0; i < min_size(callers.count, limit); i++)
        add_cells(w, &grid, callers.items[i], true);
    if (callers.count)
        write_grid(w, "With callees",
                   callers.count > limit ? heap_format(w->heap, "the top %zu of %zu", limit, callers.count) : "",
                   &grid);
}

// What explains the whole comes first: the sections that go its way, and of those the one with the largest change.
static void write_sections(struct comparison_writer *w, size_t limit)
{
    const struct diff *diff = w->diff;
    bool whole_fell = diff->has_whole && change_of(&diff->whole) < 0;
    for (int i = 0; diff->changes.count && i < 2; i++) {
        bool falls = whole_fell != i;
        enum change_verdict common = falls ? VERDICT_SHRANK : VERDICT_GREW,
                            lone = falls ? VERDICT_VANISHED : VERDICT_APPEARED;
        bool lone_leads = diff->changes.items[falls ? diff->changes.count - 1 : 0].verdict == lone;
        write_section(w, lone_leads ? lone : common, limit);
        write_section(w, lone_leads ? common : lone, limit);
    }
}

void comparison_write(const struct diff *diff, struct style style, bool markdown, size_t limit, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? style.width : WIDTH_IN_A_FILE;
    struct comparison_writer w = {diff, style, markdown, &heap, out, {.heap = &heap}};
    write_whole(&w);
    write_notes(&w);
    write_sections(&w, limit);
    write_classes(&w);
    if (diff->kind == DIFF_FUNCTIONS)
        write_callers(&w, limit);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}
