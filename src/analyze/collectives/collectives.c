// The tables of communication that need only one worker: time and bytes by operation (`collectives` and
// `step_collectives`), and how computation and communication overlap in each step (`distributed`).
#include "analyze/analysis.h"
#include "analyze/collectives/calls.h"
#include "analyze/kernels/counted.h"
#include "analyze/operators/row_groups.h"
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

// ---- The calls of each collective

// In place of a name, for the communication kernels that belong to no op.
#define UNATTRIBUTED UINT32_MAX

struct collective_totals {
    struct bytes name;
    const char *type;
    uint32_t group;
    int64_t calls, bytes;
    struct intervals active;
};

struct collective_list {
    struct worker_context *ctx;
    const struct counted_steps *steps; // if not null, only calls in these count, and types and groups are told apart
    const struct worker_calls *calls;  // null if they are not needed
    struct map calls_by_first;         // with `steps`: places in `calls`, from 1
    struct strpool keys;
    VEC(struct collective_totals) totals;
};

// Counts a call, given its first and last span. Null if it is not wanted, or the heap fails.
static struct collective_totals *count_call(struct collective_list *list, uint32_t name, struct span_ref first,
                                            struct span_ref last, int64_t bytes)
{
    const struct worker *worker = list->ctx->worker;
    struct interval time = {worker_span(worker, first)->start_ns, worker_span(worker, last)->end_ns};
    if (list->steps && !interval_sums_within(&list->steps->windows, time))
        return NULL;
    struct collective_totals added = {name == UNATTRIBUTED ? BYTES("(unattributed)") : worker_text(worker, name)};
    uint64_t place = map_get(&list->calls_by_first, map_pair(first.track, first.index));
    if (place && list->calls) {
        const struct worker_call *call = &list->calls->items[place - 1];
        added.type = call->pattern->type;
        added.group = worker_attr_text(worker, call->description, ATTR_GROUP_NAME);
        bytes = call->bytes; // only the call knows the parts of a batch
    }
    const uint64_t key[] = {name, added.group, (uintptr_t)added.type};
    uint32_t number = strpool_intern(&list->keys, KEY_OF(key));
    if (number > list->totals.count)
        vec_push(list->ctx->heap, &list->totals, added);
    if (!number || number > list->totals.count)
        return NULL;
    struct collective_totals *totals = &list->totals.items[number - 1];
    totals->calls++;
    accumulate(&totals->bytes, bytes);
    return totals;
}

static void gather_ops(struct collective_list *list)
{
    struct worker_context *ctx = list->ctx;
    const struct worker *worker = ctx->worker;
    const struct exchanges *exchanges = context_exchanges(ctx);
    if (!exchanges)
        return;
    VEC_EACH (exchange, &exchanges->of_ops) {
        struct collective_totals *totals =
            count_call(list, worker_span(worker, exchange->op)->name, exchange->first, exchange->last, exchange->bytes);
        if (totals)
            exchange_add_time(ctx, exchange, &totals->active);
    }
    VEC_EACH (ref, &exchanges->orphans) {
        const struct span *kernel = worker_span(worker, *ref);
        struct collective_totals *totals = count_call(list, list->steps ? kernel->name : UNATTRIBUTED, *ref, *ref, 0);
        if (totals)
            intervals_add(ctx->heap, &totals->active, kernel->start_ns, kernel->end_ns);
    }
}

// A compiled program has no ops around its collectives.
static void gather_kernels(struct collective_list *list)
{
    const struct worker *worker = list->ctx->worker;
    for (size_t i = 0; list->calls && i < list->calls->count; i++) {
        const struct worker_call *call = &list->calls->items[i];
        const struct span *kernel = worker_span(worker, call->first);
        struct collective_totals *totals =
            count_call(list, kernel->name, call->first, call->last,
                       max_i64(worker_attr_integer(worker, kernel->attrs, ATTR_BYTES), 0));
        if (totals)
            intervals_add(list->ctx->heap, &totals->active, kernel->start_ns, call_interval(worker, call).end_ns);
    }
}

static struct collective_list gather(struct worker_context *ctx, const struct counted_steps *steps)
{
    bool is_compiled = ctx->worker->trace.conventions.ops_stated;
    struct collective_list list = {
        ctx, steps, steps || is_compiled ? context_calls(ctx) : NULL, {.heap = ctx->heap}, {.heap = ctx->heap}};
    for (size_t i = 0; steps && list.calls && i < list.calls->count; i++) {
        struct span_ref first = list.calls->items[i].first;
        *map_at(&list.calls_by_first, map_pair(first.track, first.index)) = i + 1;
    }
    (is_compiled ? gather_kernels : gather_ops)(&list);
    map_deinit(&list.calls_by_first);
    VEC_EACH (totals, &list.totals)
        intervals_normalize(ctx->heap, &totals->active);
    return list;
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

static void digest_collectives(struct worker_context *ctx, struct table *table)
{
    struct collective_list list = gather(ctx, NULL);
    const struct intervals *computation = list.totals.count ? context_computation(ctx) : NULL;
    if (!computation)
        return;
    VEC_EACH (totals, &list.totals) {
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
}

static const struct column collectives_columns[] = {COLLECTIVES_COLUMNS(COLUMN)};

const struct analysis collectives_analysis = {
    .table = {"collectives", "Time and bytes by collective operation.",
              "For JAX a row is a communication kernel or a TPU's op, on all the worker's devices together.",
              TABLE_COLUMNS(collectives_columns), .largest_first = "total_ns",
              .when_empty = "collective ops or communication kernels"},
    .digest = digest_collectives,
};

// ---- `step_collectives`

#define STEP_COLLECTIVES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The collective op, or a communication kernel that belongs to none.") \
    X(type, TEXT, KEY, "Such as `all_reduce` or `send_recv`, if it is known.") \
    X(process_group, TEXT, KEY, "The name of its group, as in `groups`, if the call states it.") \
    X(step_ns, DURATION, SUM, "Its time per step.") \
    X(hidden_ns, DURATION, SUM, "The part of `step_ns` that overlapped computation.") \
    X(exposed_ns, DURATION, SUM, "The rest.") \
    X(hidden_pct, PERCENT, DERIVED, "`hidden_ns` as a share of `step_ns`.") \
    X(calls, COUNT, SUM, "How often it ran in all the counted steps.") \
    X(bytes, BYTES, SUM, "The size of those calls' inputs; null if the trace does not say.")

struct step_collectives_row {
    STEP_COLLECTIVES_COLUMNS(ROW_FIELD)
};

static int64_t counted_length(const struct counted_steps *steps, const struct intervals *set)
{
    int64_t length_ns = 0;
    VEC_EACH (interval, set)
        length_ns += interval_sums_within(&steps->windows, *interval);
    return length_ns / steps->count;
}

static void digest_step_collectives(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps = worker_communicates(ctx->worker) ? context_steps_or_all(ctx) : NULL;
    const struct intervals *computation = steps ? context_computation(ctx) : NULL;
    if (!computation)
        return;
    struct collective_list list = gather(ctx, steps);
    VEC_EACH (totals, &list.totals) {
        struct intervals exposed = intervals_without(ctx->heap, &totals->active, computation);
        struct step_collectives_row *row = table_add(table);
        row->name = table_intern(table, totals->name);
        row->type = table_intern_text(table, totals->type);
        row->process_group = totals->group ? context_text(ctx, table, totals->group) : UNKNOWN;
        row->step_ns = counted_length(steps, &totals->active);
        row->exposed_ns = counted_length(steps, &exposed);
        row->hidden_ns = row->step_ns - row->exposed_ns;
        row->calls = totals->calls;
        row->bytes = totals->bytes ? totals->bytes : UNKNOWN;
        vec_free(ctx->heap, &exposed);
        vec_free(ctx->heap, &totals->active);
    }
}

static void derive_step_collectives(void *cells)
{
    struct step_collectives_row *row = cells;
    row->hidden_pct = percent_cell(row->hidden_ns, row->step_ns);
}

static const struct column step_collectives_columns[] = {STEP_COLLECTIVES_COLUMNS(COLUMN)};

const struct analysis step_collectives_analysis = {
    .table = {"step_collectives", "How much of each collective overlaps computation in an average step.",
              "Times are means over the counted steps (see `steps`). A trace without step markers counts as one step. "
              "Merged rows are sums over the workers. Collectives that run at the same time each count that time.",
              TABLE_COLUMNS(step_collectives_columns), .largest_first = "exposed_ns",
              .when_empty = "collective ops or communication kernels", .derive = derive_step_collectives},
    .digest = digest_step_collectives,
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
