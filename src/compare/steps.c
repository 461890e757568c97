#include "compare/steps.h"

#include "stats/statistics.h"

// A step of warm-up that lasts this many times as long as the other side's is no match for it.
enum { MISMATCH_TIMES = 3, FEWEST_STEPS_FOR_NOISE = 3 };

// By its place among the steps, the longest that any worker drops as warm-up.
struct warm_up {
    VEC(double) lengths_ns;
};

static struct warm_up warm_up_of(struct heap *heap, const struct diff_side *side)
{
    struct warm_up warm_up = {0};
    VEC_EACH (worker, &side->steps)
        for (size_t i = 0; i < worker->warm_up_count && vec_extend(heap, &warm_up.lengths_ns, i + 1); i++)
            warm_up.lengths_ns.items[i] = fmax(warm_up.lengths_ns.items[i], (double)worker->steps.items[i].length_ns);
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

static void add_worker(struct figure *side, const struct running_mean *mean, bool summed)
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

// Warm-up that got quicker may be too short to be dropped, and would then raise the mean. It shows in that it outlasts
// every step after the baseline's warm-up.
static bool is_shortened_warm_up(const struct side_steps *worker, size_t place, const struct warm_up *baseline,
                                 int64_t longest_later_ns)
{
    int64_t length_ns = worker->steps.items[place].length_ns;
    return longest_later_ns && length_ns > longest_later_ns && (double)length_ns <= length_at(baseline, place);
}

struct step_alignment steps_align(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                  bool summed)
{
    struct warm_up was = warm_up_of(heap, before), is = warm_up_of(heap, after);
    struct step_alignment alignment = {unmatched_of(before, &is), unmatched_of(after, &was),
                                       .warm_up_count = max_size(was.lengths_ns.count, is.lengths_ns.count)};
    bool differs_from_counted = false;
    VEC_EACH (worker, &after->steps) {
        int64_t longest_later_ns = 0;
        for (size_t i = was.lengths_ns.count; i < worker->steps.count; i++)
            longest_later_ns = max_i64(longest_later_ns, worker->steps.items[i].length_ns);
        struct running_mean mean = {0};
        for (size_t i = 0; i < worker->steps.count; i++) {
            bool is_dropped = i < worker->warm_up_count;
            bool leaves_out =
                is_dropped ? has_match(worker, i, &was) : is_shortened_warm_up(worker, i, &was, longest_later_ns);
            differs_from_counted |= leaves_out != is_dropped;
            if (!leaves_out)
                running_mean_add(&mean, (double)worker->steps.items[i].length_ns);
        }
        add_worker(&alignment.whole_after, &mean, summed);
    }
    if (!differs_from_counted)
        alignment.whole_after = (struct figure){0};
    return alignment;
}

struct figure steps_cycle(const struct diff_side *side, bool summed, size_t skipped_count, bool *has_pauses)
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
        add_worker(&cycle, &mean, summed);
    }
    return cycle;
}
