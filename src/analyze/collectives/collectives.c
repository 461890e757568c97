// The tables of communication that need only one worker: time and bytes by operation (`collectives`), and how
// computation and communication overlap in each step (`distributed`).
#include "analyze/analysis.h"
#include "analyze/collectives/calls.h"
#include "analyze/steps/step_shares.h"
#include "analyze/steps/step_windows.h"

// When a compute kernel ran or, in a trace without any, an op.
static void build_computation(struct worker_context *ctx, void *value)
{
    const struct activity *activity = context_activity(ctx);
    if (!activity)
        return;
    if (ctx->worker->trace.roles & ROLES(ROLE_KERNEL)) {
        *(struct intervals *)value = activity->of[ROLE_KERNEL];
        return;
    }
    intervals_add_all(ctx->heap, value, &activity->of[ROLE_OP]);
    intervals_add_all(ctx->heap, value, &activity->of[ROLE_LOADER]);
    intervals_normalize(ctx->heap, value);
}

static const struct intervals *context_computation(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct intervals), build_computation};
    return context_cached(ctx, &key);
}

// ---- `collectives`

#define COLLECTIVES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The collective op, or `(unattributed)` for communication kernels that belong to none.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(bytes, BYTES, SUM, "The size of its inputs; null if the trace does not say.") \
    X(total_ns, DURATION, SUM, \
      "The time in which one of its kernels ran. For a call without kernels, the time of the op itself.") \
    X(hidden_ns, DURATION, SUM, "The part of `total_ns` that overlapped computation, as in `distributed`.") \
    X(exposed_ns, DURATION, SUM, "The part of `total_ns` that did not overlap computation.")

struct collectives_row {
    COLLECTIVES_COLUMNS(ROW_FIELD)
};

struct collective_totals {
    struct bytes name;
    int64_t calls, bytes;
    struct intervals active;
};

static void add_row(struct worker_context *ctx, struct table *table, struct collective_totals *totals)
{
    const struct intervals *computation = context_computation(ctx);
    if (!computation)
        return;
    intervals_normalize(ctx->heap, &totals->active);
    struct collectives_row *row = table_add(table);
    row->name = table_intern(table, totals->name);
    row->calls = totals->calls;
    row->bytes = totals->bytes ? totals->bytes : UNKNOWN;
    row->total_ns = intervals_length(&totals->active);
    row->hidden_ns = 0;
    VEC_EACH (interval, &totals->active)
        row->hidden_ns += intervals_length_within(computation, *interval);
    row->exposed_ns = row->total_ns - row->hidden_ns;
    vec_free(ctx->heap, &totals->active);
}

static void digest_ops(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct exchanges *exchanges = context_exchanges(ctx);
    if (!exchanges)
        return;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct collective_totals) by_name = {0};
    VEC_EACH (exchange, &exchanges->of_ops) {
        uint32_t name = worker_span(worker, exchange->op)->name;
        struct collective_totals *totals =
            map_item(&numbers, name, &by_name, (struct collective_totals){.name = worker_text(worker, name)});
        if (!totals)
            return;
        totals->calls++;
        accumulate(&totals->bytes, exchange->bytes);
        exchange_add_time(ctx, exchange, &totals->active);
    }
    VEC_EACH (totals, &by_name)
        add_row(ctx, table, totals);

    struct collective_totals orphans = {.name = BYTES("(unattributed)"), .calls = (int64_t)exchanges->orphans.count};
    VEC_EACH (kernel, &exchanges->orphans)
        intervals_add(ctx->heap, &orphans.active, worker_span(worker, *kernel)->start_ns,
                      worker_span(worker, *kernel)->end_ns);
    if (orphans.calls)
        add_row(ctx, table, &orphans);
}

// A compiled program has no ops around its collectives.
static void digest_kernels(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct collective_totals) by_name = {0};
    const struct worker_calls *calls = context_calls(ctx);
    for (size_t i = 0; calls && i < calls->count; i++) {
        const struct span *kernel = worker_span(worker, calls->items[i].first);
        struct collective_totals *totals = map_item(
            &numbers, kernel->name, &by_name, (struct collective_totals){.name = worker_text(worker, kernel->name)});
        if (!totals)
            return;
        totals->calls++;
        accumulate(&totals->bytes, max_i64(worker_attr_integer(worker, kernel->attrs, ATTR_BYTES), 0));
        intervals_add(ctx->heap, &totals->active, kernel->start_ns, call_interval(worker, &calls->items[i]).end_ns);
    }
    VEC_EACH (totals, &by_name)
        add_row(ctx, table, totals);
}

static void digest_collectives(struct worker_context *ctx, struct table *table)
{
    (ctx->worker->trace.conventions.ops_stated ? digest_kernels : digest_ops)(ctx, table);
}

static const struct column collectives_columns[] = {COLLECTIVES_COLUMNS(COLUMN)};

const struct analysis collectives_analysis = {
    .table = {"collectives", "Time and bytes by collective operation.",
              "For JAX a row is a communication kernel or a TPU's op, on all the worker's devices together.",
              TABLE_COLUMNS(collectives_columns), .largest_first = "total_ns",
              .when_empty = "collective ops or communication kernels"},
    .digest = digest_collectives,
};

// ---- `distributed`

#define DISTRIBUTED_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(total_ns, DURATION, MEAN, "The step's length. The next four columns add up to it.") \
    X(compute_ns, DURATION, MEAN, \
      "Time with computation only: a compute kernel or, in a trace without kernels, an op.") \
    X(overlap_ns, DURATION, MEAN, "Time with both computation and communication.") \
    X(communication_ns, DURATION, MEAN, \
      "Time with communication only: its kernels, or a collective op that has no kernels.") \
    X(other_ns, DURATION, MEAN, "Time with neither computation nor communication.") \
    X(hidden_pct, PERCENT, DERIVED, "The share of communication that overlaps computation.")

struct distributed_row {
    DISTRIBUTED_COLUMNS(ROW_FIELD)
};

static void derive_distributed(void *cells)
{
    struct distributed_row *row = cells;
    row->hidden_pct = percent_cell(row->overlap_ns, add_saturating(row->overlap_ns, row->communication_ns));
}

static void add_step(struct table *table, const struct step *step, const struct intervals *compute,
                     const struct intervals *communication)
{
    int64_t shares_ns[2];
    intervals_apportion((const struct intervals *[]){compute, communication}, 2, step->window, shares_ns);
    struct distributed_row *row = table_add(table);
    row->step = table_label(table, step->label);
    row->total_ns = interval_length(step->window);
    row->communication_ns = shares_ns[1];
    row->overlap_ns = intervals_length_within(communication, step->window) - shares_ns[1];
    row->compute_ns = shares_ns[0] - row->overlap_ns;
    row->other_ns = row->total_ns - shares_ns[0] - shares_ns[1];
}

static void digest_distributed(struct worker_context *ctx, struct table *table)
{
    if (!worker_communicates(ctx->worker))
        return;
    const struct activity *activity = context_activity(ctx);
    const struct exchanges *exchanges = context_exchanges(ctx);
    const struct step_windows *windows = context_step_windows(ctx);
    const struct intervals *computation = context_computation(ctx);
    if (!activity || !exchanges || !windows || !computation)
        return;
    struct intervals communication = {0};
    intervals_add_all(ctx->heap, &communication, &activity->of[ROLE_COMM_KERNEL]);
    VEC_EACH (exchange, &exchanges->of_ops)
        exchange_add_time(ctx, exchange, &communication);
    intervals_normalize(ctx->heap, &communication);
    VEC_EACH (step, &windows->steps)
        add_step(table, step, computation, &communication);
}

static const struct column distributed_columns[] = {DISTRIBUTED_COLUMNS(COLUMN)};

const struct analysis distributed_analysis = {
    .table = {"distributed", "How computation and communication overlap in each step.",
              TABLE_COLUMNS(distributed_columns), .when_empty = "collective ops or communication kernels",
              .derive = derive_distributed},
    .digest = digest_distributed,
};
