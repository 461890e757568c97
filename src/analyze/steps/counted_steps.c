#include "analyze/steps/counted_steps.h"

static void build(struct study *study, void *part)
{
    struct counted_steps *counted = part;
    const struct step_shares *shares = study_step_shares(study);
    if (!shares || (study->worker->compiled && !shares->windows->marked))
        return;
    struct intervals windows = {0};
    for (size_t i = 0; i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        if (!step->counted)
            continue;
        counted->count++;
        counted->marked = shares->windows->marked;
        accumulate(&counted->total_ns, interval_length(step->window));
        for (int share = 0; share < SHARE_COUNT; share++)
            accumulate(&counted->shares_ns[share], shares->of_step[i][share]);
        intervals_add(study->heap, &windows, step->window.start_ns, step->window.end_ns);
    }
    intervals_settle(study->heap, &windows);
    counted->windows = ruler_of(study->heap, windows);
}

const struct counted_steps *study_counted_steps(struct study *study)
{
    static const struct part part = {sizeof(struct counted_steps), build};
    const struct counted_steps *counted = study_part(study, &part);
    return counted && counted->total_ns > 0 ? counted : NULL;
}
