#include "analyze/operators/hlo_categories.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_OP_CATEGORY);
    VEC_EACH (group, &groups) {
        struct hlo_categories_row *row = table_add(table);
        row->category = context_text(ctx, table, group->text);
        SET_HLO_FIGURES(row, &group->totals);
    }
    vec_free(ctx->heap, &groups);
}

static const struct column columns[] = {HLO_CATEGORIES_COLUMNS(COLUMN)};

const struct analysis hlo_categories_analysis = {
    .table = {"hlo_categories", "Time by kind of XLA op.",
              "A TPU states each op's category. Elsewhere it is the op's name less its number, and `fusion` for every "
              "kind of fusion.",
              TABLE_COLUMNS(columns), .largest_first = "self_ns", .when_empty = NEEDS_COMPILED_OPS},
    .digest = digest,
};
