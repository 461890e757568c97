#include "output/comparison_notes.h"

#include "output/figures.h"

enum { MOST_JOBS_NAMED = 5 };

void add_diff_amount(struct buffer *out, struct style style, const struct diff *diff, double value)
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

struct noting {
    const struct diff *diff;
    struct style style;
    struct buffer text;
    struct comparison_notes notes;
};

static const char *take_text(struct noting *n)
{
    const char *text = heap_text(n->text.heap, buffer_bytes(&n->text));
    n->text.count = 0;
    return text;
}

static void end_caution(struct noting *n)
{
    const char *text = take_text(n);
    vec_push(n->text.heap, &n->notes.cautions, text);
}

static void add_sizes(struct noting *n)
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

static void describe_stacks(struct noting *n)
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
                                  "use --shares. The noise of the whole could not be judged.");
    }
}

static void describe_spans(struct noting *n)
{
    const struct diff *diff = n->diff;
    if (diff->per_step) {
        buffer_add_text(&n->text, "Figures are means for a step: ");
        add_sizes(n);
    } else {
        buffer_add_text(&n->text, "Figures are totals, so both runs must do the same work.");
    }
    if (diff->summed)
        buffer_format(&n->text, " The workers are separate jobs, and are summed: %zu before, and %zu after.",
                      diff->before.workers, diff->after.workers);
    else if (diff->before.workers > 1 || diff->after.workers > 1)
        buffer_add_text(&n->text, " Each is that of the slowest worker or, for waiting, of the one that waits least.");
    if (isnan(diff->whole.figure.noise))
        buffer_add_text(&n->text, diff->kind == DIFF_REGIONS
                                      ? " Noise could not be judged."
                                      : " Noise could not be judged: that takes 3 steps or more on each side.");
}

static void note_warm_up(struct noting *n, bool is_after)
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
    buffer_format(&n->text, ") %s like warm-up, and the run %s has no match for that. ",
                  steps->count == 1 ? "looks" : "look", is_after ? "before" : "after");
    buffer_add_text(&n->text,
                    is_after ? "That time counts in the whole, but not in the rows." : "That time is left out.");
    end_caution(n);
}

static void note_steps(struct noting *n)
{
    const struct diff *diff = n->diff;
    note_warm_up(n, false);
    note_warm_up(n, true);
    if (diff->alignment.whole_after.steps && !diff->alignment.after.count) {
        buffer_add_text(&n->text,
                        "After, what remains of the warm-up is left out of the whole too, but counts in the rows.");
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

static void note_lone_jobs(struct noting *n, const struct diff_side *side, const struct diff_side *other,
                           const char *when)
{
    size_t count = 0;
    VEC_EACH (name, &side->jobs.names.strings) {
        if (strpool_find(&other->jobs.names, *name) || count++ >= MOST_JOBS_NAMED)
            continue;
        if (count == 1)
            buffer_format(&n->text, "Only the sum %s has ", when);
        buffer_format(&n->text, "%s%.*s", count > 1 ? ", " : "", BYTES_ARG(*name));
    }
    if (count > MOST_JOBS_NAMED)
        buffer_format(&n->text, " and %zu more", count - MOST_JOBS_NAMED);
    if (count) {
        buffer_add_char(&n->text, '.');
        end_caution(n);
    }
}

static void note_weights(struct noting *n)
{
    const struct diff *diff = n->diff;
    const struct side_profiles *before = &diff->before.side->profiles, *after = &diff->after.side->profiles;
    if (strcmp(diff->unit, "samples") == 0 && (before->period_ns > 0 || after->period_ns > 0)) {
        buffer_add_text(&n->text, "Only some of the profiles state their period, so all are taken to have the same.");
        end_caution(n);
    } else if ((before->mixed_periods && diff->before.scale != 1) || (after->mixed_periods && diff->after.scale != 1)) {
        buffer_add_text(
            &n->text,
            "The profiles of one side differ in their periods. The whole is exact, and the rows use the mean period.");
        end_caution(n);
    }
    if (diff->before.idle || diff->after.idle) {
        buffer_add_text(&n->text, "Idle samples are left out of the whole: ");
        add_diff_amount(&n->text, n->style, diff, diff->before.idle);
        buffer_add_text(&n->text, " before, and ");
        add_diff_amount(&n->text, n->style, diff, diff->after.idle);
        buffer_add_text(&n->text, " after.");
        end_caution(n);
    }
}

struct comparison_notes comparison_notes_of(struct heap *heap, const struct diff *diff, struct style style)
{
    struct noting n = {diff, style, {.heap = heap}};
    (diff->kind == DIFF_FUNCTIONS ? describe_stacks : describe_spans)(&n);
    n.notes.basis = take_text(&n);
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
