// Chooses what the sides can be compared by, joins their entries by key, and calls a change noise if it is within three
// standard errors of the difference.
#include "compare/diff.h"

#include "analyze/samples/functions.h"
#include "base/sort.h"
#include "compare/build_measures.h"
#include "compare/device_measures.h"
#include "compare/outside_measures.h"
#include "stats/distribution.h"

// ---- What the mean over the counted steps misses: warm-up that only one side has, and time between steps

// A step of warm-up that lasts this many times as long as the other side's is no match for it.
enum { MISMATCH_TIMES = 3, FEWEST_STEPS_FOR_NOISE = 3 };

// For each position among the steps, the longest step there that any worker drops as warm-up.
struct warm_up {
    VEC(double) lengths_ns;
    double total_ns; // of the worker whose warm-up is longest
};

static double warm_up_ns(const struct side_steps *worker)
{
    double sum_ns = 0;
    for (size_t i = 0; i < worker->warm_up_count; i++)
        sum_ns += (double)worker->steps.items[i].length_ns;
    return sum_ns;
}

static struct warm_up warm_up_of(struct heap *heap, const struct diff_side *side)
{
    struct warm_up warm_up = {0};
    VEC_EACH (worker, &side->steps)
        for (size_t i = 0; i < worker->warm_up_count && vec_extend(heap, &warm_up.lengths_ns, i + 1); i++)
            warm_up.lengths_ns.items[i] = fmax(warm_up.lengths_ns.items[i], (double)worker->steps.items[i].length_ns);
    VEC_EACH (worker, &side->steps)
        warm_up.total_ns = fmax(warm_up.total_ns, warm_up_ns(worker));
    return warm_up;
}

static double length_at(const struct warm_up *warm_up, size_t place)
{
    return place < warm_up->lengths_ns.count ? warm_up->lengths_ns.items[place] : 0;
}

static bool has_match(const struct side_steps *worker, size_t place, const struct warm_up *other)
{
    return (double)worker->steps.items[place].length_ns < MISMATCH_TIMES * length_at(other, place);
}

static struct unmatched_steps unmatched_of(const struct diff_side *side, const struct warm_up *other)
{
    struct unmatched_steps longest = {0};
    VEC_EACH (worker, &side->steps) {
        struct unmatched_steps own = {0};
        for (size_t i = 0; i < worker->warm_up_count; i++) {
            if (has_match(worker, i, other))
                continue;
            own.last = worker->steps.items[i].label;
            own.first = own.count++ ? own.first : own.last;
            own.length_ns += (double)worker->steps.items[i].length_ns;
        }
        longest = own.length_ns > longest.length_ns ? own : longest;
    }
    return longest;
}

static void add_worker_mean(struct figure *side, const struct running_mean *mean, bool summed)
{
    struct figure own = {mean->mean, mean->count < FEWEST_STEPS_FOR_NOISE ? NAN : running_mean_error(mean), NAN,
                         (int64_t)mean->count};
    if (!own.steps)
        return;
    if (summed && side->steps)
        *side = (struct figure){side->value + own.value, hypot(side->error, own.error), NAN,
                                min_i64(side->steps, own.steps)};
    else if (!side->steps || own.value > side->value)
        *side = own;
}

// Warm-up that got quicker may be too short to be dropped, and would then raise the mean. It is recognised by being
// longer than every step that comes after the baseline's warm-up.
static bool is_shortened_warm_up(const struct side_steps *worker, size_t place, const struct warm_up *baseline,
                                 int64_t longest_later_ns)
{
    int64_t length_ns = worker->steps.items[place].length_ns;
    return longest_later_ns && length_ns > longest_later_ns && (double)length_ns <= length_at(baseline, place);
}

// `summed` adds the workers up; otherwise the slowest counts.
static struct step_alignment steps_align(struct heap *heap, const struct diff_side *before,
                                         const struct diff_side *after, bool summed)
{
    struct warm_up was = warm_up_of(heap, before), is = warm_up_of(heap, after);
    struct step_alignment alignment = {unmatched_of(before, &is), unmatched_of(after, &was),
                                       .warm_up_count = max_size(was.lengths_ns.count, is.lengths_ns.count)};
    bool differs_from_counted = false;
    VEC_EACH (worker, &after->steps) {
        int64_t longest_later_ns = 0;
        for (size_t i = was.lengths_ns.count; i < worker->steps.count; i++)
            longest_later_ns = max_i64(longest_later_ns, worker->steps.items[i].length_ns);
        bool warms_up_no_longer = warm_up_ns(worker) <= was.total_ns;
        struct running_mean mean = {0};
        for (size_t i = 0; i < worker->steps.count; i++) {
            bool is_dropped = i < worker->warm_up_count;
            bool leaves_out = is_dropped ? warms_up_no_longer || has_match(worker, i, &was)
                                         : is_shortened_warm_up(worker, i, &was, longest_later_ns);
            differs_from_counted |= leaves_out != is_dropped;
            if (!leaves_out)
                running_mean_add(&mean, (double)worker->steps.items[i].length_ns);
        }
        add_worker_mean(&alignment.whole_after, &mean, summed);
    }
    if (!differs_from_counted)
        alignment.whole_after = (struct figure){0};
    return alignment;
}

// The mean of a counted step and the pause before it, likewise; its `steps` is 0 if no worker has two counted steps.
// The first `skipped_count` steps are left out, whether counted or not. Sets `*has_pauses` if any pause is more than 1%
// of its step.
static struct figure steps_cycle(const struct diff_side *side, bool summed, size_t skipped_count, bool *has_pauses)
{
    struct figure cycle = {0};
    VEC_EACH (worker, &side->steps) {
        struct running_mean mean = {0};
        for (size_t i = max_size(worker->warm_up_count, skipped_count) + 1; i < worker->steps.count; i++) {
            const struct side_step *step = &worker->steps.items[i];
            double pause_ns = fmax((double)step->start_ns - (double)step[-1].start_ns - (double)step[-1].length_ns, 0);
            running_mean_add(&mean, pause_ns + (double)step->length_ns);
            *has_pauses |= pause_ns * 100 > (double)step->length_ns;
        }
        add_worker_mean(&cycle, &mean, summed);
    }
    return cycle;
}

// ---- Comparing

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

// A trace may hold samples as well as spans, and is then compared by either.
bool diff_leaves_out(const struct diff *diff, const struct diff_side *side)
{
    size_t with_both = side->profiles.with_spans_count;
    if (diff->kind == DIFF_BUILDS)
        return (double)side->jobs.worker_count > side->figures[DIFF_BUILDS][0].entries.items->sum.calls ||
               workers_of(side, DIFF_REGIONS) || side->profiles.count;
    return (diff->kind > DIFF_SPANS && side->jobs.worker_count > (diff->kind == DIFF_FUNCTIONS ? with_both : 0)) ||
           (diff->kind != DIFF_REGIONS && workers_of(side, DIFF_REGIONS)) ||
           (diff->kind != DIFF_FUNCTIONS && side->profiles.count > (diff->kind <= DIFF_SPANS ? with_both : 0));
}

// How many ns a weight of the side stands for; NaN if that is not known.
static double ns_per_weight(const struct diff_side *side)
{
    return strcmp(side->unit, "ns") == 0 ? 1 : side->profiles.total_ns / side->profiles.total;
}

static bool both_weigh_time(const struct diff_side *before, const struct diff_side *after)
{
    return isfinite(ns_per_weight(before)) && isfinite(ns_per_weight(after));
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

// A run that an earlier release saved has none of the device's measures.
static bool both_have(const struct diff_side *before, const struct diff_side *after, const char *table)
{
    bool has[2] = {0};
    for (int i = 0; i < 2; i++)
        VEC_EACH (entry, &(i ? after : before)->figures[DIFF_OPERATORS][0].entries)
            has[i] |= entry->table && strcmp(entry->table, table) == 0;
    return has[0] && has[1];
}

// Each kind of device has its own kernels, which would only appear and vanish.
static const char *choose_device_table(const struct diff_side *before, const struct diff_side *after)
{
    if (!before->device || !after->device || strcmp(before->device, after->device) == 0)
        return "kernels";
    return both_have(before, after, DEVICE_SHAPES)      ? DEVICE_SHAPES
           : both_have(before, after, DEVICE_OPERATORS) ? DEVICE_OPERATORS
                                                        : "kernels";
}

static bool all_workers_have(const struct diff_side *side, const char *table)
{
    VEC_EACH (entry, &side->figures[DIFF_OPERATORS][0].entries)
        if (entry->table && strcmp(entry->table, table) == 0 && entry->worker_count == workers_of(side, DIFF_OPERATORS))
            return true;
    return false;
}

// Names that only some workers give to that time would appear and vanish, though nothing changed.
static const char *choose_outside_measure(const struct diff_side *before, const struct diff_side *after)
{
    static const char *const finest_first[] = {OUTSIDE_BY_FRAME, OUTSIDE_BY_CALL};
    for (size_t i = 0; i < COUNT_OF(finest_first); i++)
        if (all_workers_have(before, finest_first[i]) && all_workers_have(after, finest_first[i]))
            return finest_first[i];
    return OUTSIDE_IN_STEPS;
}

static bool build_has(const struct diff_side *side, const char *table)
{
    VEC_EACH (entry, &side->figures[DIFF_BUILDS][0].entries)
        if (entry->table && strcmp(entry->table, table) == 0)
            return true;
    return false;
}

// Both have a compiler's traces, or both only a log.
static bool are_like_builds(const struct diff_side *before, const struct diff_side *after, const char *table)
{
    if (table)
        return is_build_measure(table) && build_has(before, table) && build_has(after, table);
    return workers_of(before, DIFF_BUILDS) && workers_of(after, DIFF_BUILDS) &&
           build_has(before, "compilations") == build_has(after, "compilations");
}

static struct error *choose_kind(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                 const char *table, enum diff_kind *kind)
{
    static const char *const tables[DIFF_KINDS][2] = {
        {"operators", "kernels"}, {"spans", "spans"}, {"regions", "regions"}, {"functions", "functions"}};
    const char *fitting = NULL;
    *kind = DIFF_BUILDS;
    if (are_like_builds(before, after, table))
        return NULL;
    for (*kind = 0; *kind < DIFF_BUILDS; ++*kind) {
        if (!fits(before, *kind) || !fits(after, *kind) ||
            (*kind == DIFF_FUNCTIONS && strcmp(before->unit, after->unit) != 0 && !both_weigh_time(before, after)))
            continue;
        if (!table || strcmp(table, tables[*kind][0]) == 0 || strcmp(table, tables[*kind][1]) == 0)
            return NULL;
        if (*kind == DIFF_OPERATORS && strcmp(table, OUTSIDE_OPS) == 0)
            return NULL;
        if (*kind == DIFF_OPERATORS && is_device_measure(table))
            return both_have(before, after, table)
                       ? NULL
                       : error_new("these inputs cannot be compared by %s, which needs %s on both sides", table,
                                   strcmp(table, DEVICE_SHAPES) == 0 ? "kernels and recorded shapes" : "kernels");
        fitting = fitting ? fitting : tables[*kind][0];
    }
    if (fitting)
        return error_new("these inputs cannot be compared by %s; try --table %s", table, fitting);
    return error_new("the two sides cannot be compared: before has %s, and after has %s", describe(heap, before),
                     describe(heap, after));
}

// `expected_error` is the standard error that `is` would have with the baseline's spread.
static struct movement movement_of(struct figure was, struct figure is, double expected_error)
{
    return (struct movement){was.value, is.value, STANDARD_ERRORS_OF_NOISE * hypot(was.error, is.error),
                             STANDARD_ERRORS_OF_NOISE * hypot(was.error, expected_error)};
}

// The standard error that `other` would have with the spread of `figure`.
static double error_with_spread_of(struct figure figure, struct figure other)
{
    return isnan(other.error) ? NAN : other.steps ? figure.error * sqrt((double)figure.steps / (double)other.steps) : 0;
}

static struct movement movement_of_means(struct figure was, struct figure is)
{
    return movement_of(was, is, error_with_spread_of(was, is));
}

// The noise comes from the quicker side alone. Stalls widen the slower side's spread, so with it both new stalls and
// their removal would pass for noise.
static struct movement movement_of_wholes(struct figure was, struct figure is)
{
    struct movement m = movement_of_means(was, is);
    m.noise = is.value > was.value ? m.baseline_noise : movement_of_means(is, was).baseline_noise;
    return m;
}

static enum change_verdict verdict_of(const struct movement *m)
{
    return m->after == m->before  ? VERDICT_SAME
           : movement_is_noise(m) ? VERDICT_NOISE
           : m->after > m->before ? VERDICT_GREW
                                  : VERDICT_SHRANK;
}

// Only samples have a known error.
static double share_error_pct(const struct diff_count *side, double share_pct)
{
    bool are_samples = strcmp(side->side->unit, "samples") == 0;
    return are_samples ? sqrt(fmax(share_pct * (100 - share_pct), 0) / (double)side->weight) : NAN;
}

static void weigh(const struct diff *diff, const double own_weights[2], struct movement *weight, struct movement *share)
{
    struct figure weights[2], shares[2];
    for (int i = 0; i < 2; i++) {
        const struct diff_count *side = i ? &diff->after : &diff->before;
        double share_pct = side->weight ? 100 * own_weights[i] / (double)side->weight : 0;
        shares[i] = (struct figure){share_pct, share_error_pct(side, share_pct)};
        weights[i] =
            (struct figure){own_weights[i] * side->scale, shares[i].error / 100 * (double)side->weight * side->scale};
    }
    *weight = movement_of(weights[0], weights[1], NAN);
    *share = movement_of(shares[0], shares[1], share_error_pct(&diff->after, shares[0].value));
}

static struct figure figure_of(const struct diff *diff, const struct side_entry *entry)
{
    return !entry ? (struct figure){0, diff->per_step ? 0 : NAN} : diff->summed ? entry->sum : entry->figure;
}

// `named` is the one of the two that gives the name.
static struct change change_between(const struct diff *diff, const struct side_entry *named,
                                    const struct side_entry *before, const struct side_entry *after)
{
    struct figure was = figure_of(diff, before), is = figure_of(diff, after);
    struct change change = {
        .table = named->table, .name = named->name, .calls_before = was.calls, .calls_after = is.calls};
    if (diff->kind == DIFF_FUNCTIONS) {
        weigh(diff, (double[]){was.value, is.value}, &change.self, &change.self_pct);
        weigh(diff, (double[]){before ? before->with_callees : 0, after ? after->with_callees : 0}, &change.total,
              &change.total_pct);
        change.figure = diff->shares ? change.self_pct : change.self;
    } else {
        change.figure = named->table ? movement_of_means(was, is) : movement_of_wholes(was, is);
    }
    if (before && after && before->shape.size && after->shape.size && !bytes_equal(before->shape, after->shape)) {
        change.shape_before = before->shape;
        change.shape_after = after->shape;
    }
    change.verdict = !before ? VERDICT_APPEARED : !after ? VERDICT_VANISHED : verdict_of(&change.figure);
    return change;
}

static const struct side_figures *figures_of(const struct diff *diff, const struct diff_count *count)
{
    return &count->side->figures[diff->kind][diff->per_step];
}

static void compare_steps(struct heap *heap, struct diff *diff, const struct side_entry *before,
                          const struct side_entry *after)
{
    diff->before.steps = before->steps;
    diff->after.steps = after->steps;
    diff->alignment = steps_align(heap, diff->before.side, diff->after.side, diff->summed);
    if (diff->alignment.whole_after.steps) {
        diff->whole.figure = movement_of_wholes(figure_of(diff, before), diff->alignment.whole_after);
        diff->whole.verdict = verdict_of(&diff->whole.figure);
    }
    struct figure was = steps_cycle(diff->before.side, diff->summed, diff->alignment.warm_up_count, &diff->has_cycle),
                  is = steps_cycle(diff->after.side, diff->summed, diff->alignment.warm_up_count, &diff->has_cycle);
    diff->has_cycle &= was.steps && is.steps;
    diff->cycle = movement_of_wholes(was, is);
}

static bool is_shown(const struct diff *diff, const char *chosen, const char *table)
{
    if (chosen)
        return strcmp(chosen, table) == 0;
    return strcmp(table, diff->device_table) == 0 || (strcmp(table, "kernels") != 0 && !is_device_measure(table));
}

// A function may run on both sides and have such time on only one, so its absence is just a time of 0.
static void add_outside_change(struct heap *heap, struct diff *diff, const char *chosen, struct change change)
{
    if (strcmp(change.table, diff->outside_measure) != 0 || (chosen && strcmp(chosen, OUTSIDE_OPS) != 0) ||
        (!change.figure.before && !change.figure.after))
        return;
    change.table = OUTSIDE_OPS;
    change.calls_before = change.calls_after = NAN;
    change.verdict = verdict_of(&change.figure);
    vec_push(heap, &diff->changes, change);
}

// Hundreds of functions take a few microseconds between ops, and drift from run to run.
static void drop_slight_outside_changes(struct diff *diff)
{
    double least = fmin(diff->whole.figure.before, diff->whole.figure.after) / 1000;
    size_t count = 0;
    VEC_EACH (change, &diff->changes)
        if (strcmp(change->table, OUTSIDE_OPS) != 0 || fmax(change->figure.before, change->figure.after) >= least)
            diff->changes.items[count++] = *change;
    diff->changes.count = count;
}

static void join(struct heap *heap, struct diff *diff, const char *table)
{
    const struct side_figures *sides[] = {figures_of(diff, &diff->before), figures_of(diff, &diff->after)};
    bool with_classes = !table && both_have(diff->before.side, diff->after.side, DEVICE_CLASSES);
    for (int own = 0; own < 2; own++) {
        const struct side_figures *figures = sides[own], *others = sides[!own];
        for (uint32_t i = 0; i < figures->entries.count; i++) {
            const struct side_entry *entry = &figures->entries.items[i];
            uint32_t id = strpool_find(&others->keys, strpool_get(&figures->keys, i + 1));
            const struct side_entry *other = id ? &others->entries.items[id - 1] : NULL;
            if (own && other)
                continue;
            struct change change = change_between(diff, other ? other : entry, own ? NULL : entry, own ? entry : other);
            if (entry->table && is_outside_measure(bytes_of(entry->table))) {
                add_outside_change(heap, diff, table, change);
            } else if (entry->table && is_shown(diff, table, entry->table)) {
                vec_push(heap, &diff->changes, change);
            } else if (entry->table && with_classes && strcmp(entry->table, DEVICE_CLASSES) == 0) {
                vec_push(heap, &diff->classes, change);
            } else if (!entry->table && other) {
                diff->whole = change;
                diff->has_whole = true;
                if (diff->per_step)
                    compare_steps(heap, diff, entry, other);
            }
        }
    }
}

// The whole leaves out idle samples: with them it would only be the length of the recording.
static void weigh_wholes(struct diff *diff)
{
    bool in_time = both_weigh_time(diff->before.side, diff->after.side);
    double busy[2];
    for (int i = 0; i < 2; i++) {
        struct diff_count *count = i ? &diff->after : &diff->before;
        double weight = 0, idle = 0;
        VEC_EACH (entry, &figures_of(diff, count)->entries) {
            weight += entry->figure.value;
            idle += function_is_idle(entry->name) ? entry->figure.value : 0;
        }
        count->weight = llround(fmax(-0x1p62, fmin(weight, 0x1p62)));
        count->scale = in_time ? ns_per_weight(count->side) : 1;
        count->idle = idle * count->scale;
        busy[i] = (weight - idle) * count->scale;
    }
    diff->unit = in_time ? "ns" : diff->before.side->unit;
    diff->has_whole = !diff->shares;
    struct movement whole = {busy[0], busy[1], NAN, NAN}, all = {100, 100, NAN, NAN};
    diff->whole = (struct change){.figure = whole,
                                  .verdict = verdict_of(&whole),
                                  .self = whole,
                                  .total = whole,
                                  .self_pct = all,
                                  .total_pct = all};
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
                           struct diff_options options, struct diff *diff)
{
    *diff = (struct diff){.unit = "ns", .shares = options.shares, .before.side = before, .after.side = after};
    struct error *err = choose_kind(heap, before, after, options.table, &diff->kind);
    if (err)
        return err;
    diff->shares &= diff->kind == DIFF_FUNCTIONS;
    diff->per_step = all_have_steps(before, diff->kind) && all_have_steps(after, diff->kind);
    diff->before.workers = figures_of(diff, &diff->before)->worker_count;
    diff->after.workers = figures_of(diff, &diff->after)->worker_count;
    diff->summed = diff->kind <= DIFF_SPANS && diff->before.workers + diff->after.workers > 2 &&
                   !(diff->before.workers > 1 && job_signs_show_ranks(&before->jobs)) &&
                   !(diff->after.workers > 1 && job_signs_show_ranks(&after->jobs));
    diff->summed |= diff->kind == DIFF_BUILDS;
    diff->of_compiler = diff->kind == DIFF_BUILDS && build_has(before, "compilations");
    if (diff->kind == DIFF_FUNCTIONS)
        weigh_wholes(diff);
    diff->device_table = options.table ? "kernels" : choose_device_table(before, after);
    diff->outside_measure = choose_outside_measure(before, after);
    join(heap, diff, options.table);
    if (!options.table)
        drop_slight_outside_changes(diff);
    vec_sort(heap, &diff->classes, change_before, NULL);
    vec_sort(heap, &diff->changes, change_before, NULL);
    return heap_failed(heap) ? error_no_memory() : NULL;
}

// ---- As a table

const struct table_decl *diff_decl(const struct diff *diff)
{
    static const char help[] = "What changed, the largest growth first.";
    static const struct column spans[] = {DIFF_TIME_COLUMNS(COLUMN)}, times[] = {DIFF_STACK_COLUMNS(COLUMN, DURATION)},
                               sizes[] = {DIFF_STACK_COLUMNS(COLUMN, BYTES)},
                               counts[] = {DIFF_STACK_COLUMNS(COLUMN, COUNT)};
    static const struct table_decl decls[] = {{"diff", help, TABLE_COLUMNS(spans)},
                                              {"diff", help, TABLE_COLUMNS(times)},
                                              {"diff", help, TABLE_COLUMNS(sizes)},
                                              {"diff", help, TABLE_COLUMNS(counts)}};
    return &decls[diff->kind != DIFF_FUNCTIONS       ? 0
                  : strcmp(diff->unit, "ns") == 0    ? 1
                  : strcmp(diff->unit, "bytes") == 0 ? 2
                                                     : 3];
}

static int64_t rounded_cell(double value)
{
    return isnan(value) ? UNKNOWN : llround(fmax(-0x1p62, fmin(value, 0x1p62)));
}

void diff_add_row(const struct diff *diff, const struct change *c, struct table *table)
{
    static const char *const verdicts[] = {"grew", "shrank", "appeared", "vanished", "noise", "same"};
    struct time_row {
        DIFF_TIME_COLUMNS(ROW_FIELD)
    };
    struct stack_row {
        DIFF_STACK_COLUMNS(ROW_FIELD, COUNT)
    };
    int64_t source = table_intern_text(table, c->table), name = table_intern(table, c->name),
            verdict = table_intern_text(table, verdicts[c->verdict]);

    if (diff->kind == DIFF_FUNCTIONS)
        *(struct stack_row *)table_add(table) = (struct stack_row){
            .table = source,
            .name = name,
            .before_pct = rounded_cell(100 * c->self_pct.before),
            .after_pct = rounded_cell(100 * c->self_pct.after),
            .change_pct = rounded_cell(100 * movement_change(&c->self_pct)),
            .noise_pct = rounded_cell(100 * c->self_pct.noise),
            .verdict = verdict,
            .self_before = rounded_cell(c->self.before),
            .self_after = rounded_cell(c->self.after),
            .self_change = rounded_cell(movement_change(&c->self)),
            .self_noise = rounded_cell(c->self.noise),
            .total_before = rounded_cell(c->total.before),
            .total_after = rounded_cell(c->total.after),
            .total_change = rounded_cell(movement_change(&c->total)),
            .total_noise = rounded_cell(c->total.noise),
            .unit = table_intern_text(table, diff->unit),
        };
    else
        *(struct time_row *)table_add(table) = (struct time_row){
            .table = source,
            .name = name,
            .before_ns = rounded_cell(c->figure.before),
            .after_ns = rounded_cell(c->figure.after),
            .change_ns = rounded_cell(movement_change(&c->figure)),
            .noise_ns = rounded_cell(c->figure.noise),
            .calls_before = real_cell(c->calls_before),
            .calls_after = real_cell(c->calls_after),
            .verdict = verdict,
            .shape_before = table_intern(table, c->shape_before),
            .shape_after = table_intern(table, c->shape_after),
            .baseline_noise_ns = rounded_cell(c->figure.baseline_noise),
        };
}
