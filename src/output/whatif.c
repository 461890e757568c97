// Words a prediction: the time before and after, the new critical path or split of the PETs, and how far to trust it.
#include "output/whatif.h"

#include "analyze/replay/model.h"
#include "analyze/replay/whatif.h"
#include "output/figures.h"

#include <ctype.h>
#include <stdlib.h>

enum { WIDEST = 120, WIDTH_IN_A_FILE = 100, MOST_LIMITS = 5, INDENT = 2 };

static struct error *unknown_name(const struct table *facts, const struct whatif_facts_row *row)
{
    struct nearest nearest = {.typed = table_text(facts, row->name)};
    if (row->text == UNKNOWN)
        return error_new("nothing in the steps is named '%.*s'", BYTES_ARG(nearest.typed));
    nearest_consider(&nearest, table_text(facts, row->text).data);
    return error_new(nearest_is_close(&nearest) ? "nothing in the steps is named '%.*s'; did you mean '%s'?"
                                                : "nothing in the steps is named '%.*s'. The nearest is '%s'; "
                                                  "`tracelode table spans` lists the names",
                     BYTES_ARG(nearest.typed), nearest.word);
}

struct error *whatif_check(struct whatif_result result)
{
    TABLE_EACH (const struct whatif_facts_row, row, result.facts)
        if (!result.steps->row_count && row->fact == FACT_CAVEAT)
            return error_new("there is nothing to replay. %s", table_text(result.facts, row->text).data);
    if (!result.steps->row_count)
        return error_new("there is nothing to replay: whatif needs a trace with ops, kernels or calls between ranks. "
                         "For a coupled model, give --total or --pets");
    TABLE_EACH (const struct whatif_facts_row, row, result.facts) {
        if (row->fact == FACT_UNKNOWN_NAME)
            return unknown_name(result.facts, row);
        if (row->fact == FACT_UNKNOWN_RANKS)
            return error_new("--on selects none of the workers; `tracelode table workers` lists their ranks");
    }
    return NULL;
}

struct mean_step whatif_mean_step(const struct table *steps)
{
    double before_ns = 0, after_ns = 0, count = 0;
    int64_t most_workers = 0;
    TABLE_EACH (const struct whatif_row, row, steps) {
        before_ns += (double)row->before_ns * (double)row->workers;
        after_ns += (double)row->after_ns * (double)row->workers;
        count += (double)row->workers;
        most_workers = max_i64(most_workers, row->workers);
    }
    return (struct mean_step){duration_cell(fmax(before_ns / count, 0)), duration_cell(fmax(after_ns / count, 0)),
                              most_workers};
}

static void add_share(struct buffer *out, struct style style, int64_t part, int64_t whole)
{
    if (percent_cell(part, whole) != UNKNOWN)
        add_readable_cell(out, style, COLUMN_PERCENT, percent_cell(part, whole));
}

// ---- One run in full

static void write_heading(struct buffer *out, struct style style, const char *title, const char *remark)
{
    style_ink(style, INK_BOLD, out);
    buffer_add_text(out, title);
    style_ink(style, INK_PLAIN, out);
    buffer_repeat(out, "  ", *remark != '\0');
    text_add_wrapped(out, style, bytes_of(remark), text_width(bytes_of(title)) + 2);
}

static void write_run_heading(struct heap *heap, const char *run_name, const char *remark, struct style style,
                              struct buffer *out)
{
    struct buffer printable = {.heap = heap}, name = {.heap = heap};
    text_add_printable(&printable, bytes_of(run_name));
    text_add_cut(&name, style, buffer_bytes(&printable), style.width / 2, true);
    write_heading(out, style, buffer_text(&name), remark);
}

static void write_headline(struct heap *heap, struct whatif_result result, struct mean_step step, struct style style,
                           struct buffer *out)
{
    struct buffer remark = {.heap = heap};
    add_counted(&remark, (int64_t)result.steps->row_count, "step");
    buffer_add_text(&remark, " of ");
    add_counted(&remark, step.most_workers, "worker");
    buffer_add_text(&remark, ", replayed");
    write_run_heading(heap, result.run_name, buffer_text(&remark), style, out);
}

static void write_gain(struct heap *heap, const char *subject, struct mean_step step, struct style style,
                       struct buffer *out)
{
    struct buffer text = {.heap = heap};
    int64_t gain_ns = step.before_ns - step.after_ns, change_ns = llabs(gain_ns);
    if (!change_ns || percent_cell(change_ns, step.before_ns) == 0) {
        buffer_format(&text, "%s stays at ", subject);
        add_duration(&text, style, step.before_ns);
        buffer_add_text(&text, ": no gain and no loss.");
    } else {
        buffer_format(&text, "%s %s from ", subject, gain_ns > 0 ? "falls" : "rises");
        add_duration(&text, style, step.before_ns);
        buffer_add_text(&text, " to ");
        add_duration(&text, style, step.after_ns);
        buffer_format(&text, ": a %s of ", gain_ns > 0 ? "gain" : "loss");
        add_duration(&text, style, change_ns);
        buffer_repeat(&text, " (", step.before_ns > 0);
        add_share(&text, style, change_ns, step.before_ns);
        buffer_add_text(&text, step.before_ns > 0 ? ")." : ".");
    }
    buffer_add_char(out, '\n');
    text_add_wrapped(out, style, buffer_bytes(&text), 0);
}

static void write_limits(struct heap *heap, const struct table *facts, struct mean_step step, struct style style,
                         struct buffer *out)
{
    struct grid grid = {.heap = heap, .style = style, .indent = INDENT};
    struct buffer cell = {.heap = heap};
    grid_add_column(&grid, "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_FIGURE);
    grid_add_column(&grid, "", FIT_WORD);
    grid_add_column(&grid, "", FIT_NAME);
    grid_add_column(&grid, "", FIT_ASIDE);
    size_t count = 0;
    TABLE_EACH (const struct whatif_facts_row, row, facts) {
        if (row->fact != FACT_LIMIT || row->ns <= 0 || count++ >= MOST_LIMITS)
            continue;
        add_duration(&cell, style, row->ns);
        grid_take_cell(&grid, &cell);
        add_share(&cell, style, row->ns, step.after_ns);
        grid_take_cell(&grid, &cell);
        grid_add_cell(&grid, table_text(facts, row->text));
        grid_add_cell(&grid, row->name == UNKNOWN ? BYTES("(outside every op)") : table_text(facts, row->name));
        if (row->on_worker != UNKNOWN && step.most_workers > 1)
            buffer_format(&cell, "mostly on %s", table_text(facts, row->on_worker).data);
        grid_take_cell(&grid, &cell);
    }
    if (!count)
        return;
    buffer_add_char(out, '\n');
    write_heading(out, style, "What limits it after the change", "the longest parts of the replayed critical path");
    grid_write(&grid, out);
}

static int64_t count_of(const struct table *facts, enum whatif_fact fact)
{
    TABLE_EACH (const struct whatif_facts_row, row, facts)
        if (row->fact == fact)
            return row->count;
    return 0;
}

bool whatif_add_inference(struct buffer *out, const struct table *facts)
{
    int64_t crossings = count_of(facts, FACT_CROSSINGS), inferred = count_of(facts, FACT_INFERRED);
    if (!crossings) {
        buffer_add_text(out, "The critical path of a typical step stays on one thread, so no wait had to be inferred.");
        return false;
    }
    buffer_add_text(out, "The critical path of a step has ");
    add_counted(out, crossings, "wait");
    buffer_add_text(out, " for another thread, stream or worker. ");
    if (!inferred) {
        buffer_format(out, "The traces record %s.", crossings == 1 ? "it" : "them all");
        return false;
    }
    if (inferred == crossings)
        buffer_add_text(out, crossings == 1 ? "It" : "Each");
    else
        add_count(out, inferred);
    buffer_format(out, "%s inferred from timestamps, not recorded in the traces.",
                  inferred == crossings ? " is"
                  : inferred == 1       ? " of them is"
                                        : " of them are");
    return true;
}

static void write_sentences(struct heap *heap, struct bytes text, struct style style, struct buffer *out)
{
    struct buffer printable = {.heap = heap};
    text_add_printable(&printable, text);
    buffer_repeat(out, " ", INDENT);
    text_add_wrapped(out, style, buffer_bytes(&printable), INDENT);
}

// A caveat may be a table's note, which has no capital and no full stop.
static struct bytes as_sentence(struct heap *heap, struct bytes text)
{
    return bytes_of(heap_format(heap, "%c%.*s%s", toupper((unsigned char)text.data[0]),
                                BYTES_ARG(bytes_after(text, text.size > 0)), bytes_ends(text, ".") ? "" : "."));
}

static void write_trust(struct heap *heap, const struct table *facts, struct style style, struct buffer *out)
{
    struct buffer text = {.heap = heap};
    whatif_add_inference(&text, facts);
    buffer_add_char(out, '\n');
    write_heading(out, style, "How far to trust it", "");
    write_sentences(heap, buffer_bytes(&text), style, out);
    TABLE_EACH (const struct whatif_facts_row, row, facts) {
        if (row->fact != FACT_CAVEAT)
            continue;
        style_ink(style, INK_YELLOW, out);
        write_sentences(heap, as_sentence(heap, table_text(facts, row->text)), style, out);
        style_ink(style, INK_PLAIN, out);
    }
}

void whatif_write(struct whatif_result result, struct style style, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? min_size(style.width, WIDEST) : WIDTH_IN_A_FILE;
    struct mean_step step = whatif_mean_step(result.steps);
    write_headline(&heap, result, step, style, out);
    write_gain(&heap, "A step", step, style, out);
    write_limits(&heap, result.facts, step, style, out);
    write_trust(&heap, result.facts, style, out);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}

// ---- A coupled model's split

static void write_groups(struct heap *heap, const struct table *rows, struct style style, struct buffer *out)
{
    static const char *const figures[] = {"PETs", "after", "work per PET", "after"};
    struct grid grid = {.heap = heap, .style = style, .indent = INDENT};
    struct buffer cell = {.heap = heap};
    grid_add_column(&grid, "components", FIT_TEXT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_add_column(&grid, figures[i], FIT_FIGURE);
    TABLE_EACH (const struct split_row, row, rows) {
        buffer_repeat(&cell, " + ", cell.count > 0);
        buffer_add(&cell, row->component == UNKNOWN ? BYTES("(none)") : table_text(rows, row->component));
        if (row->part_of != row->component)
            buffer_format(&cell, " (in %s)", table_text(rows, row->part_of).data);
        if (row + 1 != row_end && row[1].group == row->group)
            continue;
        grid_take_cell(&grid, &cell);
        const int64_t cells[] = {row->pets_before, row->pets_after, row->work_before_ns, row->work_after_ns};
        for (size_t i = 0; i < COUNT_OF(cells); i++) {
            add_readable_cell(&cell, style, i < 2 ? COLUMN_COUNT : COLUMN_DURATION, cells[i]);
            grid_take_cell(&grid, &cell);
        }
    }
    buffer_add_char(out, '\n');
    grid_write(&grid, out);
}

// They are there to be copied, so they are never cut or wrapped.
static void write_lines(struct heap *heap, const struct table *rows, struct style style, struct buffer *out)
{
    struct buffer bounds = {.heap = heap}, lists = {.heap = heap};
    TABLE_EACH (const struct split_row, row, rows) {
        if (row->petlist_bounds == UNKNOWN)
            continue;
        buffer_repeat(&bounds, " ", INDENT);
        text_add_printable(&bounds, table_text(rows, row->petlist_bounds));
        buffer_add_char(&bounds, '\n');
        buffer_format(&lists, "%*spetList: %s  # ", INDENT, "", table_text(rows, row->pet_list).data);
        text_add_printable(&lists, table_text(rows, row->part_of));
        buffer_add_char(&lists, '\n');
    }
    if (!bounds.count)
        return;
    buffer_add_char(out, '\n');
    write_heading(out, style, "For UFS", "in ufs.configure");
    buffer_add(out, buffer_bytes(&bounds));
    buffer_add_char(out, '\n');
    write_heading(out, style, "For ESMX", "in esmxRun.yaml, each under its component");
    buffer_add(out, buffer_bytes(&lists));
}

void whatif_write_split(const char *run_name, const struct split *split, struct style style, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    style.width = style.width ? min_size(style.width, WIDEST) : WIDTH_IN_A_FILE;
    const struct split_row *first = table_first_row(&split->rows);
    struct buffer remark = {.heap = &heap};
    buffer_add_text(&remark, "measured on ");
    add_counted(&remark, (int64_t)split->pets_before, "PET");
    buffer_add_text(&remark, ", predicted for ");
    add_count(&remark, (int64_t)split->pets_after);
    write_run_heading(&heap, run_name, buffer_text(&remark), style, out);
    write_gain(&heap, "The run phase", (struct mean_step){first->before_ns, first->after_ns, 0}, style, out);
    write_groups(&heap, &split->rows, style, out);
    write_lines(&heap, &split->rows, style, out);
    buffer_add_char(out, '\n');
    write_heading(out, style, "How far to trust it", "");
    VEC_EACH (caveat, &split->caveats)
        write_sentences(&heap, bytes_of(*caveat), style, out);
    if (heap_failed(&heap))
        heap_fail(out->heap);
}

// ---- A list of runs

void whatif_start_list(struct grid *grid)
{
    static const char *const figures[] = {"before", "after", "gain", "inferred"};
    grid_add_column(grid, "run", FIT_PATH);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_add_column(grid, figures[i], FIT_FIGURE);
}

void whatif_add_to_list(struct grid *grid, struct whatif_result result)
{
    CLEANUP(buffer_deinit) struct buffer cell = {.heap = grid->heap};
    struct mean_step step = whatif_mean_step(result.steps);
    grid_add_cell(grid, bytes_of(result.run_name));
    add_duration(&cell, grid->style, step.before_ns);
    grid_take_cell(grid, &cell);
    add_duration(&cell, grid->style, step.after_ns);
    grid_take_cell(grid, &cell);
    add_share(&cell, grid->style, step.before_ns - step.after_ns, step.before_ns);
    grid_take_cell(grid, &cell);
    add_count(&cell, count_of(result.facts, FACT_INFERRED));
    buffer_add_text(&cell, " of ");
    add_counted(&cell, count_of(result.facts, FACT_CROSSINGS), "wait");
    grid_take_cell(grid, &cell);
}
