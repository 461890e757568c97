#include "analyze/operators/shapes.h"

#include "analyze/operators/op_rows.h"

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct groups *groups = context;
    if (op->role == ROLE_STEP)
        return;
    uint32_t key[] = {op->name, worker_attr_text(groups->ctx->worker, op->attrs, ATTR_INPUT_DIMS)};
    bool is_new;
    struct shapes_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new) {
        row->name = context_text(groups->ctx, groups->table, key[0]);
        row->shapes = context_text(groups->ctx, groups->table, key[1]);
    }
    OP_ROW_ADD(row, op, times);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct op_tree *tree = worker_has_attr(ctx->worker, ATTR_INPUT_DIMS) ? context_op_tree(ctx) : NULL;
    struct groups groups = groups_of(ctx, table);
    for (size_t track = 0; tree && track < ctx->worker->trace.tracks.count; track++)
        op_tree_walk(ctx, tree, track, add_op, &groups);
    if (tree)
        earlier_ops_walk(ctx, add_op, &groups);
}

static const struct column columns[] = {SHAPES_COLUMNS(COLUMN)};

const struct analysis shapes_analysis = {
    .table = {"shapes", "Host and device time by operator and input shapes.",
              "An op's rows add up to its row in `operators`.", TABLE_COLUMNS(columns), .largest_first = "host_self_ns",
              .when_empty = "the shapes of inputs: in PyTorch, record with record_shapes=True; for JAX, see `hlo_ops`"},
    .needs = NEED_SHAPES,
    .digest = digest,
};
