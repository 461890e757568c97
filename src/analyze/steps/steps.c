// Copies the shares of step_shares.h into rows, for each step or as means.
#include "analyze/steps/steps.h"

static void digest_steps(struct worker_context *ctx, struct table *table)
{
    const struct step_shares *shares = context_step_shares(ctx);
    if (!shares || (ctx->worker->trace.conventions.steps_as_marked && !shares->windows->marked))
        return;
    for (size_t i = 0; i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        struct steps_row *row = table_add(table);
        row->step = table_label(table, step->label);
        row->total_ns = interval_length(step->window);
        SHARES_FILL_ROW(row, shares->of_step[i]);
        row->start_ns = context_time(ctx, step->window.start_ns);
        row->counted = step->counted;
    }
}

static const struct column steps_columns[] = {STEPS_COLUMNS(COLUMN)};

const struct analysis steps_analysis = {
    .table = {"steps", "Where the time of each step went.",
              "Each instant counts once, in the first column that applies, from `kernel_ns` to `other_ns`. The device "
              "lags behind the host, so a PyTorch step starts when the previous work has ended, and ends with the last "
              "device event that it launched. An inference server's step starts with its first device event. A JAX "
              "step is the span of its marker, and a capture without markers has no steps. Means and findings use the "
              "counted steps, which leave out warm-up and an incomplete last step. Steps at the start are warm-up if "
              "they take at least 3 times the median. The last step is incomplete if it takes under 10% of the others' "
              "median, or launched under 80% as much work as the step before. The only step of a profiler's cycle is "
              "measured against the cycle before.",
              TABLE_COLUMNS(steps_columns), .when_empty = "ops, device events or step markers"},
    .digest = digest_steps,
};

static void digest_step_means(struct worker_context *ctx, struct table *table)
{
    const struct step_shares *shares = context_step_shares(ctx);
    int64_t count = 0, total_ns = 0, sums_ns[SHARE_COUNT] = {0};
    for (size_t i = 0; shares && i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        if (!step->counted)
            continue;
        count++;
        accumulate(&total_ns, interval_length(step->window));
        for (int share = 0; share < SHARE_COUNT; share++)
            accumulate(&sums_ns[share], shares->of_step[i][share]);
    }
    if (!count)
        return;
    for (int share = 0; share < SHARE_COUNT; share++)
        sums_ns[share] /= count;
    struct step_means_row *row = table_add(table);
    row->steps = shares->windows->marked ? count : UNKNOWN;
    row->total_ns = total_ns / count;
    SHARES_FILL_ROW(row, sums_ns);
}

static const struct column step_means_columns[] = {STEP_MEANS_COLUMNS(COLUMN)};

const struct analysis step_means_analysis = {
    .table = {"step_means", "Where the time of an average step went, without warm-up or an incomplete last step.",
              TABLE_COLUMNS(step_means_columns), .when_empty = "ops, device events or step markers"},
    .digest = digest_step_means,
};
