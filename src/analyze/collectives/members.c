#include "analyze/collectives/members.h"

#include "analyze/collectives/calls.h"
#include "analyze/collectives/exchanges.h"
#include "analyze/operators/op_tree.h"
#include "analyze/steps/counted_steps.h"
#include "analyze/steps/name_times.h"

static void add_call(struct members_row *row, struct name_times *names, uint32_t name, int64_t ns)
{
    row->calls += ns > 0;
    accumulate(&row->collective_ns, ns);
    name_times_add(names, name, ns);
}

static void sum_calls(struct worker_context *ctx, const struct counted_steps *steps, struct table *table,
                      struct members_row *row)
{
    const struct exchanges *exchanges = context_exchanges(ctx);
    struct name_times names = {.ctx = ctx};
    if (!exchanges)
        return;
    VEC_EACH (exchange, &exchanges->of_ops) {
        int64_t ns = 0;
        VEC_EACH (interval, &exchange->active)
            ns += ruler_length_within(&steps->windows, *interval);
        add_call(row, &names, worker_span(ctx->worker, exchange->op)->name, ns);
    }
    VEC_EACH (ref, &exchanges->orphans) {
        const struct span *kernel = worker_span(ctx->worker, *ref);
        add_call(row, &names, kernel->name, counted_time(steps, kernel));
    }
    row->longest_name = table_intern(table, name_times_largest(&names));
}

static void digest_member(struct worker_context *ctx, struct table *table)
{
    static const struct counted_steps none = {0};
    const struct worker *worker = ctx->worker;
    if (!worker_communicates(worker))
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    steps = steps ? steps : &none;
    struct members_row *row = table_add(table);
    row->cycle = context_cycle(ctx);
    row->rank = worker->rank;
    row->world_size = worker->world_size;
    row->host = table_intern_text(table, ctx->identity.host);
    row->has_kernels = (worker->trace.roles & ROLES(ROLE_KERNEL)) != 0;
    row->compiled = worker->trace.compiled;
    row->marked = steps->marked;
    const struct step_windows *windows = context_step_windows(ctx);
    if (windows && windows->steps.count)
        row->first_step = table_label(table, windows->steps.items->label);
    row->steps = steps->count;
    row->total_ns = steps->total_ns;
    SHARES_FILL_ROW(row, steps->shares_ns);
    row->calls = row->collective_ns = 0;
    sum_calls(ctx, steps, table, row);
}

static const struct column member_columns[] = {MEMBERS_COLUMNS(COLUMN)};

const struct analysis members_analysis = {
    .table = {"members", "", TABLE_COLUMNS(member_columns)},
    .digest = digest_member,
    .internal = true,
};

struct loading {
    struct name_times names;
    struct intervals markers; // of the counted steps
    struct interval near;     // the one that held the previous op
};

static ALWAYS_INLINE bool is_counted(struct loading *loading, int64_t time_ns)
{
    if (time_ns >= loading->near.start_ns && time_ns < loading->near.end_ns)
        return true;
    size_t index = intervals_find(&loading->markers, time_ns);
    if (index >= loading->markers.count)
        return false;
    loading->near = loading->markers.items[index];
    return time_ns >= loading->near.start_ns;
}

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct loading *loading = context;
    if (span_is(op, ROLES(ROLE_OP) | ROLES(ROLE_LOADER)) && is_counted(loading, op->start_ns))
        name_times_add(&loading->names, op->name, add_saturating(times->host_self_ns, times->device_self_ns));
}

static void sum_ops(struct worker_context *ctx, struct loading *loading)
{
    const struct worker *worker = ctx->worker;
    if (worker->trace.compiled || !(worker->trace.roles & ROLES(ROLE_OP))) {
        EACH_SPAN (span, worker, ROLES(ROLE_KERNEL) | ROLES(ROLE_OP)) {
            uint32_t op = worker_attr_text(worker, span->attrs, ATTR_OPERATOR);
            if (is_counted(loading, span->start_ns))
                name_times_add(&loading->names, op ? op : span->name, span_length(span));
        }
        return;
    }
    const struct op_tree *tree = context_op_tree(ctx);
    for (size_t i = 0; tree && i < worker->trace.tracks.count; i++)
        op_tree_walk(ctx, tree, i, add_op, loading);
}

static void digest_loads(struct worker_context *ctx, struct table *table)
{
    if (!worker_communicates(ctx->worker) || ctx->worker->world_size == 1)
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    const struct step_windows *windows = context_step_windows(ctx);
    if (!steps || !windows)
        return;
    struct loading loading = {.names.ctx = ctx};
    VEC_EACH (step, &windows->steps)
        if (step->counted)
            intervals_add(ctx->heap, &loading.markers, step->marker.start_ns, step->marker.end_ns);
    sum_ops(ctx, &loading);
    for (uint32_t name = 0; name < loading.names.times_ns.count; name++) {
        if (!loading.names.times_ns.items[name])
            continue;
        struct op_loads_row *row = table_add(table);
        row->cycle = context_cycle(ctx);
        row->name = context_text(ctx, table, name);
        row->step_ns = row->most_ns = loading.names.times_ns.items[name] / steps->count;
        row->most_worker = table_intern_text(table, ctx->identity.worker);
    }
}

static const struct column load_columns[] = {OP_LOADS_COLUMNS(COLUMN)};

const struct analysis op_loads_analysis = {
    .table = {"op_loads", "", TABLE_COLUMNS(load_columns)},
    .digest = digest_loads,
    .internal = true,
};
