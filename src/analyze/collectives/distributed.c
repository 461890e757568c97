// How computation and communication overlap in each step.
#include "analyze/collectives/calls.h"
#include "analyze/collectives/exchanges.h"
#include "analyze/steps/activity.h"
#include "analyze/steps/step_windows.h"

#define DISTRIBUTED_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(total_ns, DURATION, MEAN, "Its length, which the next four add up to.") \
    X(compute_ns, DURATION, MEAN, "Only computation ran: a compute kernel or, in a trace without any, an op.") \
    X(overlap_ns, DURATION, MEAN, "Computation and communication both ran.") \
    X(communication_ns, DURATION, MEAN, "Only communication ran: its kernels, or a collective op that has none.") \
    X(other_ns, DURATION, MEAN, "Neither ran.") \
    X(hidden_pct, PERCENT, DERIVED, "The share of communication that overlaps computation.")

struct distributed_row {
    DISTRIBUTED_COLUMNS(ROW_FIELD)
};

static void derive(void *cells)
{
    struct distributed_row *row = cells;
    row->hidden_pct = percent_cell(row->overlap_ns, add_saturating(row->overlap_ns, row->communication_ns));
}

static void add_step(struct table *table, const struct step *step, const struct intervals *compute,
                     const struct intervals *communication)
{
    int64_t shares_ns[2];
    intervals_share_out((const struct intervals *[]){compute, communication}, 2, step->window, shares_ns);
    struct distributed_row *row = table_add(table);
    row->step = table_label(table, step->label);
    row->total_ns = interval_length(step->window);
    row->communication_ns = shares_ns[1];
    row->overlap_ns = intervals_length_within(communication, step->window) - shares_ns[1];
    row->compute_ns = shares_ns[0] - row->overlap_ns;
    row->other_ns = row->total_ns - shares_ns[0] - shares_ns[1];
}

static void digest(struct worker_context *ctx, struct table *table)
{
    if (!worker_communicates(ctx->worker))
        return;
    const struct activity *activity = context_activity(ctx);
    const struct exchanges *exchanges = context_exchanges(ctx);
    const struct step_windows *windows = context_step_windows(ctx);
    if (!activity || !exchanges || !windows)
        return;
    struct intervals ops = {0}, communication = {0};
    bool has_kernels = ctx->worker->trace.roles & ROLES(ROLE_KERNEL);
    if (!has_kernels) {
        intervals_add_all(ctx->heap, &ops, &activity->of[ROLE_OP]);
        intervals_add_all(ctx->heap, &ops, &activity->of[ROLE_LOADER]);
        intervals_settle(ctx->heap, &ops);
    }
    intervals_add_all(ctx->heap, &communication, &activity->of[ROLE_COMM_KERNEL]);
    VEC_EACH (exchange, &exchanges->of_ops)
        intervals_add_all(ctx->heap, &communication, &exchange->active);
    intervals_settle(ctx->heap, &communication);
    VEC_EACH (step, &windows->steps)
        add_step(table, step, has_kernels ? &activity->of[ROLE_KERNEL] : &ops, &communication);
}

static const struct column columns[] = {DISTRIBUTED_COLUMNS(COLUMN)};

const struct analysis distributed_analysis = {
    .table = {"distributed", "How computation and communication overlap in each step.", TABLE_COLUMNS(columns),
              .when_empty = "collective ops or communication kernels", .derive = derive},
    .digest = digest,
};
