#include "analyze/operators/hlo_ops.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_OPERATOR);
    VEC_EACH (group, &groups) {
        struct hlo_ops_row *row = table_add(table);
        row->name = context_text(ctx, table, group->text);
        row->category = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_OP_CATEGORY));
        SET_HLO_FIGURES(row, &group->totals);
        row->scope = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_SCOPE));
        row->source = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_SOURCE));
    }
    vec_free(ctx->heap, &groups);
}

static const struct column columns[] = {HLO_OPS_COLUMNS(COLUMN)};

const struct analysis hlo_ops_analysis = {
    .table = {"hlo_ops", "XLA's ops, each with its category, its scope and its line of source.", TABLE_COLUMNS(columns),
              .largest_first = "self_ns", .when_empty = NEEDS_COMPILED_OPS},
    .digest = digest,
};
