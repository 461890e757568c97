#include "analyze/steps/steps.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct step_shares *shares = context_step_shares(ctx);
    if (!shares || (ctx->worker->trace.conventions.steps_as_marked && !shares->windows->marked))
        return;
    for (size_t i = 0; i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        struct steps_row *row = table_add(table);
        row->step = table_label(table, step->label);
        row->total_ns = interval_length(step->window);
        memcpy((char *)row + offsetof(struct steps_row, kernel_ns), shares->of_step[i], sizeof shares->of_step[i]);
        row->start_ns = context_time(ctx, step->window.start_ns);
        row->counted = step->counted;
    }
}

static const struct column columns[] = {STEPS_COLUMNS(COLUMN)};

const struct analysis steps_analysis = {
    .table =
        {"steps", "Where the time of each step went.",
         "A device runs behind its host, so a PyTorch step starts when the one before has ended, and ends with the "
         "last "
         "device event that it launched. A JAX step lies where it is marked, and a capture without marks has none. The "
         "last step is a stub if it is under 10% of the others' median length, or "
         "launched under 80% as much as the one before. Warm-up is the leading steps of 3 times the median or more.",
         TABLE_COLUMNS(columns), .when_empty = "ops, device events or step markers"},
    .digest = digest,
};
