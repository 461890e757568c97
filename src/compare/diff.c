#include "compare/diff.h"

#include "base/sort.h"

enum { STANDARD_ERRORS_OF_NOISE = 3 };

static size_t workers_of(const struct diff_side *side, enum diff_kind kind)
{
    return side->figures[kind][0].worker_count;
}

static bool has_spans(const struct diff_side *side)
{
    return workers_of(side, DIFF_OPERATORS) || workers_of(side, DIFF_SPANS);
}

static bool has_only_operators(const struct diff_side *side)
{
    return workers_of(side, DIFF_OPERATORS) && !workers_of(side, DIFF_SPANS);
}

bool diff_needs_spans(const struct diff_side *before, const struct diff_side *after)
{
    return has_spans(before) && has_spans(after) && !(has_only_operators(before) && has_only_operators(after)) &&
           workers_of(before, DIFF_OPERATORS) + workers_of(after, DIFF_OPERATORS);
}

bool diff_leaves_out(const struct diff *diff, const struct diff_side *side)
{
    return (diff->kind > DIFF_SPANS && has_spans(side)) ||
           (diff->kind != DIFF_REGIONS && workers_of(side, DIFF_REGIONS)) ||
           (diff->kind != DIFF_FUNCTIONS && workers_of(side, DIFF_FUNCTIONS));
}

static bool fits(const struct diff_side *side, enum diff_kind kind)
{
    return kind == DIFF_OPERATORS ? has_only_operators(side)
                                  : workers_of(side, kind) && !(kind == DIFF_FUNCTIONS && side->mixed_units);
}

static const char *describe(struct heap *heap, const struct diff_side *side)
{
    if (has_spans(side))
        return "traces";
    if (workers_of(side, DIFF_REGIONS))
        return "an ESMF run";
    if (side->unit)
        return heap_format(heap, "stack samples weighted in %s", side->mixed_units ? "several units" : side->unit);
    return "nothing that has a duration";
}

static struct error *choose_kind(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                 const char *table, enum diff_kind *kind)
{
    static const char *const tables[DIFF_KINDS][2] = {
        {"operators", "kernels"}, {"spans", "spans"}, {"regions", "regions"}, {"functions", "functions"}};
    const char *fitting = NULL;
    for (*kind = 0; *kind < DIFF_KINDS; ++*kind) {
        if (!fits(before, *kind) || !fits(after, *kind) ||
            (*kind == DIFF_FUNCTIONS && strcmp(before->unit, after->unit) != 0))
            continue;
        if (!table || strcmp(table, tables[*kind][0]) == 0 || strcmp(table, tables[*kind][1]) == 0)
            return NULL;
        fitting = fitting ? fitting : tables[*kind][0];
    }
    if (fitting)
        return error_new("these inputs cannot be compared by %s; try --table %s", table, fitting);
    return error_new("the two sides cannot be compared: before has %s, and after has %s", describe(heap, before),
                     describe(heap, after));
}

struct joining {
    const struct diff *diff;
    const struct side_figures *figures;
    double weight; // of all functions
};

static struct figure figure_of(const struct joining *side, const struct side_entry *entry)
{
    const struct diff *diff = side->diff;
    if (diff->kind != DIFF_FUNCTIONS)
        return entry ? entry->figure : (struct figure){0, diff->per_step ? 0 : NAN, 0};
    double share = entry && side->weight ? entry->figure.value / side->weight : 0;
    bool are_samples = strcmp(diff->unit, "samples") == 0;
    return (struct figure){100 * share, are_samples ? 100 * sqrt(share * (1 - share) / side->weight) : NAN, NAN};
}

static struct change change_between(const struct joining sides[2], const struct side_entry *before,
                                    const struct side_entry *after)
{
    struct figure was = figure_of(&sides[0], before), is = figure_of(&sides[1], after);
    const struct side_entry *named = after ? after : before;
    struct change change = {.table = named->table,
                            .name = named->name,
                            .before = was.value,
                            .after = is.value,
                            .calls_before = was.calls,
                            .calls_after = is.calls,
                            .noise = STANDARD_ERRORS_OF_NOISE * hypot(was.error, is.error)};
    if (before && after && before->shape.size && after->shape.size && !bytes_equal(before->shape, after->shape)) {
        change.shape_before = before->shape;
        change.shape_after = after->shape;
    }
    change.verdict = !before                                    ? VERDICT_APPEARED
                     : !after                                   ? VERDICT_VANISHED
                     : is.value == was.value                    ? VERDICT_SAME
                     : fabs(change_of(&change)) <= change.noise ? VERDICT_NOISE
                     : is.value > was.value                     ? VERDICT_GREW
                                                                : VERDICT_SHRANK;
    return change;
}

static void join(struct heap *heap, struct diff *diff, const struct joining sides[2], const char *table)
{
    for (int own = 0; own < 2; own++) {
        const struct side_figures *figures = sides[own].figures, *others = sides[!own].figures;
        for (uint32_t i = 0; i < figures->entries.count; i++) {
            const struct side_entry *entry = &figures->entries.items[i];
            uint32_t id = strpool_find(&others->keys, strpool_get(&figures->keys, i + 1));
            const struct side_entry *other = id ? &others->entries.items[id - 1] : NULL;
            if (!entry->table)
                (own ? &diff->after : &diff->before)->steps = entry->steps;
            if (own && other)
                continue;
            struct change change = change_between(sides, own ? NULL : entry, own ? entry : other);
            if (!entry->table) {
                diff->whole = change;
                diff->has_whole = other;
            } else if (!table || strcmp(table, entry->table) == 0) {
                vec_push(heap, &diff->changes, change);
            }
        }
    }
}

static bool change_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct change *a = left, *b = right;
    if (change_of(a) != change_of(b))
        return change_of(a) > change_of(b);
    int order = strcmp(a->table, b->table);
    return (order ? order : strcmp(a->name.data, b->name.data)) < 0;
}

static bool all_have_steps(const struct diff_side *side, enum diff_kind kind)
{
    return side->figures[kind][1].worker_count == workers_of(side, kind);
}

struct error *diff_compare(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                           const char *table, struct diff *diff)
{
    *diff = (struct diff){.unit = before->unit};
    struct error *err = choose_kind(heap, before, after, table, &diff->kind);
    if (err)
        return err;
    diff->per_step = all_have_steps(before, diff->kind) && all_have_steps(after, diff->kind);
    struct joining sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = (struct joining){diff, &(i ? after : before)->figures[diff->kind][diff->per_step], 0};
        VEC_EACH (entry, &sides[i].figures->entries)
            sides[i].weight += diff->kind == DIFF_FUNCTIONS ? entry->figure.value : 0;
        *(i ? &diff->after : &diff->before) =
            (struct diff_count){sides[i].figures->worker_count, 0, llround(fmin(sides[i].weight, 0x1p62))};
    }
    join(heap, diff, sides, table);
    vec_sort(heap, &diff->changes, change_before, NULL);
    return heap_failed(heap) ? error_no_memory() : NULL;
}

static bool exceeds(const struct change *change, double threshold)
{
    return change_of(change) > threshold && !(change_of(change) <= change->noise);
}

struct error *diff_gate(const struct diff *diff, double threshold_pct, const struct change **tripping)
{
    *tripping = NULL;
    if (diff->kind == DIFF_FUNCTIONS ? diff->before.weight <= 0 || diff->after.weight <= 0
                                     : !diff->has_whole || diff->whole.before <= 0 || diff->whole.after <= 0)
        return error_new("--fail-above has no figure to judge by: one of the sides took no time");
    if (diff->has_whole)
        *tripping = exceeds(&diff->whole, diff->whole.before * threshold_pct / 100) ? &diff->whole : NULL;
    VEC_EACH (change, &diff->changes)
        if (!diff->has_whole && !*tripping && exceeds(change, threshold_pct))
            *tripping = change;
    return NULL;
}

// ---- As a table

const struct table_decl *diff_decl(enum diff_kind kind)
{
    static const struct column times[] = {DIFF_TIME_COLUMNS(COLUMN)}, shares[] = {DIFF_SHARE_COLUMNS(COLUMN)};
    static const struct table_decl decls[] = {
        {"diff", "What changed, the largest growth first.", TABLE_COLUMNS(times)},
        {"diff", "What changed, the largest growth first.", TABLE_COLUMNS(shares)}};
    return &decls[kind == DIFF_FUNCTIONS];
}

static int64_t rounded_cell(double value)
{
    return isnan(value) ? UNKNOWN : llround(fmax(-0x1p62, fmin(value, 0x1p62)));
}

void diff_add_rows(const struct diff *diff, struct table *table)
{
    static const char *const verdicts[] = {"grew", "shrank", "appeared", "vanished", "noise", "same"};
    struct time_row {
        DIFF_TIME_COLUMNS(ROW_FIELD)
    };
    struct share_row {
        DIFF_SHARE_COLUMNS(ROW_FIELD)
    };
    VEC_EACH (c, &diff->changes) {
        int64_t source = table_intern_text(table, c->table), name = table_intern(table, c->name),
                verdict = table_intern_text(table, verdicts[c->verdict]);
        if (diff->kind == DIFF_FUNCTIONS)
            *(struct share_row *)table_add(table) = (struct share_row){source,
                                                                       name,
                                                                       rounded_cell(100 * c->before),
                                                                       rounded_cell(100 * c->after),
                                                                       rounded_cell(100 * change_of(c)),
                                                                       rounded_cell(100 * c->noise),
                                                                       verdict};
        else
            *(struct time_row *)table_add(table) = (struct time_row){source,
                                                                     name,
                                                                     rounded_cell(c->before),
                                                                     rounded_cell(c->after),
                                                                     rounded_cell(change_of(c)),
                                                                     rounded_cell(c->noise),
                                                                     real_cell(c->calls_before),
                                                                     real_cell(c->calls_after),
                                                                     verdict,
                                                                     table_intern(table, c->shape_before),
                                                                     table_intern(table, c->shape_after)};
    }
}
