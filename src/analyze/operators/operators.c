#include "analyze/operators/operators.h"

#include "analyze/operators/compiled_ops.h"
#include "analyze/operators/earlier_ops.h"

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    if (op->role != ROLE_STEP)
        op_totals_add(&((struct op_totals *)context)[op->name], op_totals_of(op, times));
}

struct summing {
    struct worker_context *ctx;
    const struct op_tree *tree;
    atomic_size_t next_track;
    pthread_mutex_t lock;
    struct op_totals *totals; // by name
};

// Each thread sums whichever tracks it takes, and then adds its sums to the whole.
static void sum_tracks(void *argument)
{
    struct summing *summing = argument;
    const struct worker *worker = summing->ctx->worker;
    struct op_totals *own = HEAP_ARRAY(summing->ctx->heap, struct op_totals, strpool_size(&worker->strings));
    if (!own)
        return;
    for (size_t track; (track = atomic_fetch_add(&summing->next_track, 1)) < worker->trace.tracks.count;)
        op_tree_walk(summing->ctx, summing->tree, track, add_op, own);
    pthread_mutex_lock(&summing->lock);
    for (size_t name = 0; name < strpool_size(&worker->strings); name++)
        op_totals_add(&summing->totals[name], own[name]);
    pthread_mutex_unlock(&summing->lock);
    heap_free(summing->ctx->heap, own);
}

static void digest_nested(struct worker_context *ctx, struct table *table)
{
    size_t name_count = strpool_size(&ctx->worker->strings);
    struct summing summing = {.ctx = ctx, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(ctx->worker->trace.roles & ROLES_OPS || earlier_ops_exist(ctx)) || !(summing.tree = context_op_tree(ctx)) ||
        !(summing.totals = HEAP_ARRAY(ctx->heap, struct op_totals, name_count)))
        return;
    parallel_run(ctx->pool, sum_tracks, &summing);
    earlier_ops_walk(ctx, add_op, summing.totals);
    for (uint32_t name = 0; name < name_count; name++) {
        if (!summing.totals[name].calls && !summing.totals[name].device_total_ns)
            continue;
        struct operators_row *row = table_add(table);
        row->name = context_text(ctx, table, name);
        memcpy((char *)row + offsetof(struct operators_row, calls), &summing.totals[name], sizeof *summing.totals);
    }
    heap_free(ctx->heap, summing.totals);
}

static void digest_compiled(struct worker_context *ctx, struct table *table)
{
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_OPERATOR);
    VEC_EACH (group, &groups) {
        struct operators_row *row = table_add(table);
        row->name = context_text(ctx, table, group->text);
        row->calls = compiled_calls(&group->totals);
        row->host_total_ns = group->totals.host_total_ns;
        row->host_self_ns = group->totals.host_self_ns;
        row->device_total_ns = group->totals.device_total_ns;
        row->device_self_ns = group->totals.device_self_ns;
    }
    vec_free(ctx->heap, &groups);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    (ctx->worker->trace.conventions.ops_stated ? digest_compiled : digest_nested)(ctx, table);
}

static const struct column columns[] = {OPERATORS_COLUMNS(COLUMN)};

const struct analysis operators_analysis = {
    .table = {"operators", "Host and device time by operator.",
              "A device event belongs to the innermost op around the call that launched it. An op whose only child has "
              "its own name counts once, as in PyTorch's table. Backward ops run on another thread, so a label around "
              "`backward()` does not include them. For JAX a row is an HLO op, named `<module>/<op>`: its spans on "
              "devices give the device times and the calls, and those on the host, which on a GPU are its launches, "
              "the host times.",
              TABLE_COLUMNS(columns), .largest_first = "host_self_ns",
              .when_empty = "operators: record with ProfilerActivity.CPU"},
    .digest = digest,
};
