#include "analyze/collectives/collectives.h"

#include "analyze/collectives/exchanges.h"

struct group {
    struct bytes name;
    int64_t calls, bytes;
    struct intervals active;
};

static void add_row(struct worker_context *ctx, struct table *table, struct group *group)
{
    intervals_settle(ctx->heap, &group->active);
    struct collectives_row *row = table_add(table);
    row->name = table_intern(table, group->name);
    row->calls = group->calls;
    row->bytes = group->bytes ? group->bytes : UNKNOWN;
    row->total_ns = intervals_length(&group->active);
    vec_free(ctx->heap, &group->active);
}

static void digest_ops(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct exchanges *exchanges = context_exchanges(ctx);
    if (!exchanges)
        return;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct group) groups = {0};
    VEC_EACH (exchange, &exchanges->of_ops) {
        uint32_t name = worker_span(worker, exchange->op)->name;
        struct group *group = map_item(&numbers, name, &groups, (struct group){.name = worker_text(worker, name)});
        if (!group)
            return;
        group->calls++;
        accumulate(&group->bytes, exchange->bytes);
        intervals_add_all(ctx->heap, &group->active, &exchange->active);
    }
    VEC_EACH (group, &groups)
        add_row(ctx, table, group);

    struct group orphans = {.name = BYTES("(unattributed)"), .calls = (int64_t)exchanges->orphans.count};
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
    VEC(struct group) groups = {0};
    EACH_SPAN (kernel, worker, ROLES(ROLE_COMM_KERNEL)) {
        struct group *group =
            map_item(&numbers, kernel->name, &groups, (struct group){.name = worker_text(worker, kernel->name)});
        if (!group)
            return;
        group->calls++;
        accumulate(&group->bytes, max_i64(worker_attr_integer(worker, kernel->attrs, ATTR_BYTES), 0));
        intervals_add(ctx->heap, &group->active, kernel->start_ns, kernel->end_ns);
    }
    VEC_EACH (group, &groups)
        add_row(ctx, table, group);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    (ctx->worker->trace.compiled ? digest_kernels : digest_ops)(ctx, table);
}

static const struct column columns[] = {COLLECTIVES_COLUMNS(COLUMN)};

const struct analysis collectives_analysis = {
    .table = {"collectives", "Time and bytes by collective operation.",
              "For JAX a row is a communication kernel or a TPU's op, on all the worker's devices together.",
              TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "collective ops or communication kernels"},
    .digest = digest,
};
