#include "analyze/collectives/step_spread.h"

#include "analyze/collectives/calls.h"

#define SPREAD_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(cycle, NUMBER, KEY, "From 1.") \
    X(step, LABEL, KEY, "") \
    X(share, NUMBER, KEY, "") \
    X(mean_ns, DURATION, MEAN, "") \
    X(most_ns, DURATION, MAX, "")

struct spread_row {
    SPREAD_COLUMNS(ROW_FIELD)
};

static void digest(struct worker_context *ctx, struct table *table)
{
    bool has_peers = worker_communicates(ctx->worker) && ctx->worker->world_size != 1;
    const struct step_shares *shares = has_peers ? context_step_shares(ctx) : NULL;
    for (size_t i = 0; shares && i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        for (int share = 0; step->counted && share < SHARE_COUNT; share++) {
            struct spread_row *row = table_add(table);
            row->cycle = context_cycle(ctx);
            row->step = table_label(table, step->label);
            row->share = share;
            row->mean_ns = row->most_ns = shares->of_step[i][share];
        }
    }
}

enum share step_spread_of(const struct table *merged, int64_t cycle, int64_t *spread_ns)
{
    int64_t sums_ns[SHARE_COUNT] = {0}, steps = 0;
    TABLE_EACH (const struct spread_row, row, merged) {
        if (row->cycle != cycle || row->share < 0 || row->share >= SHARE_COUNT)
            continue;
        steps += row->share == SHARE_COMMUNICATION;
        accumulate(&sums_ns[row->share], row->share == SHARE_COMMUNICATION ? 0 : row->most_ns - row->mean_ns);
    }
    enum share widest = 0;
    for (enum share share = 0; share < SHARE_COUNT; share++)
        widest = sums_ns[share] > sums_ns[widest] ? share : widest;
    *spread_ns = sums_ns[widest] / max_i64(steps, 1);
    return widest;
}

static const struct column columns[] = {SPREAD_COLUMNS(COLUMN)};

const struct analysis step_spread_analysis = {
    .table = {"step_spread", "", TABLE_COLUMNS(columns)},
    .digest = digest,
    .internal = true,
};
