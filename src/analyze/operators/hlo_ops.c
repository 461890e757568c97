#include "analyze/operators/hlo_ops.h"

static void digest(struct study *study, struct table *table)
{
    const struct worker *worker = study->worker;
    struct compiled_groups groups = compiled_ops_by(study, ATTR_OPERATOR);
    VEC_EACH (group, &groups) {
        struct hlo_ops_row *row = table_add(table);
        row->name = study_text(study, table, group->text);
        row->category = study_text(study, table, worker_attr_text(worker, group->attrs, ATTR_OP_CATEGORY));
        SET_HLO_FIGURES(row, &group->totals);
        row->scope = study_text(study, table, worker_attr_text(worker, group->attrs, ATTR_SCOPE));
        row->source = study_text(study, table, worker_attr_text(worker, group->attrs, ATTR_SOURCE));
    }
    vec_free(study->heap, &groups);
}

static const struct column columns[] = {HLO_OPS_COLUMNS(COLUMN)};

const struct analysis hlo_ops_analysis = {
    .table = {"hlo_ops", "XLA's ops, each with its category, its scope and its line of source.", TABLE_COLUMNS(columns),
              .largest_first = "self_ns", .when_empty = NEEDS_COMPILED_OPS},
    .digest = digest,
};
