#include "compare/gate.h"

#include "analyze/samples/functions.h"

static bool exceeds(const struct movement *m, double threshold)
{
    return movement_change(m) > threshold && !(movement_change(m) <= m->baseline_noise);
}

static bool exceeds_pct(const struct movement *m, double threshold_pct)
{
    return exceeds(m, m->before * threshold_pct / 100);
}

// A function that only one side has may be a new name for an old caller, so its callees do not count.
static struct gate_result judge_shares(const struct diff *diff, double threshold_points)
{
    VEC_EACH (change, &diff->changes)
        if (exceeds(&change->self_pct, threshold_points) && !function_is_idle(change->name))
            return (struct gate_result){GATE_SELF_SHARE_GREW, change, &change->self_pct};
    VEC_EACH (change, &diff->changes)
        if (change->total.before > 0 && exceeds(&change->total_pct, threshold_points) &&
            diff->after.idle <= diff->before.idle)
            return (struct gate_result){GATE_TOTAL_SHARE_GREW, change, &change->total_pct};
    return (struct gate_result){GATE_PASSES};
}

// NaN if there are some, and what they would have weighed is not known.
static double lost_weight(const struct diff_count *count)
{
    double lost = count->side->profiles.lost;
    return !lost ? 0 : strcmp(count->side->unit, "samples") == 0 ? lost * count->scale : NAN;
}

static bool losses_could_decide(const struct diff *diff, double threshold_pct)
{
    double lost_before = lost_weight(&diff->before), lost_after = lost_weight(&diff->after);
    struct movement best = diff->whole.figure, worst = best;
    if (diff->shares) // all that were lost could be of one function
        return !(100 * (lost_before / best.before + lost_after / best.after) <= threshold_pct);
    best.before += lost_before;
    worst.after += lost_after;
    return isnan(lost_before + lost_after) || exceeds_pct(&best, threshold_pct) != exceeds_pct(&worst, threshold_pct);
}

struct error *gate_judge(const struct diff *diff, double threshold_pct, bool steps_alone, struct gate_result *result)
{
    const struct movement *whole = &diff->whole.figure;
    *result = (struct gate_result){GATE_PASSES};
    if (!(whole->before > 0 && whole->after > 0))
        return error_new("--fail-above has no figure to judge by: one of the sides took no time");
    if (diff->kind == DIFF_FUNCTIONS && losses_could_decide(diff, threshold_pct))
        return error_new("--fail-above cannot judge, as the recorder lost enough samples to turn the outcome");
    if (diff->shares)
        *result = judge_shares(diff, threshold_pct);
    else if (exceeds_pct(whole, threshold_pct))
        *result = (struct gate_result){GATE_WHOLE_GREW, NULL, whole};
    else if (diff->has_cycle && !steps_alone && exceeds_pct(&diff->cycle, threshold_pct))
        *result = (struct gate_result){GATE_CYCLE_GREW, NULL, &diff->cycle};
    else if (movement_change(whole) > whole->before * threshold_pct / 100)
        *result = (struct gate_result){GATE_PASSES_AS_NOISE, NULL, whole};
    return NULL;
}
