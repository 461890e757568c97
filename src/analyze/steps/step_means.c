#include "analyze/steps/step_means.h"

static void digest(struct worker_context *ctx, struct table *table)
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
    memcpy((char *)row + offsetof(struct step_means_row, kernel_ns), sums_ns, sizeof sums_ns);
}

static const struct column columns[] = {STEP_MEANS_COLUMNS(COLUMN)};

const struct analysis step_means_analysis = {
    .table = {"step_means", "Each worker's typical step: the means of its counted `steps`.", TABLE_COLUMNS(columns),
              .when_empty = "ops, device events or step markers"},
    .digest = digest,
};
