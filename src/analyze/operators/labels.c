#include "analyze/operators/labels.h"

#include "analyze/operators/op_rows.h"
#include "frameworks/framework.h"

struct labelling {
    struct groups groups;
    bool *is_label; // by category
};

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct labelling *labelling = context;
    if (!labelling->is_label[op->category] || op->role == ROLE_STEP)
        return;
    uint32_t key[] = {op->name};
    bool is_new;
    struct labels_row *row = groups_row(&labelling->groups, KEY_OF(key), &is_new);
    if (is_new)
        row->name = context_text(labelling->groups.ctx, labelling->groups.table, op->name);
    OP_ROW_ADD(row, op, times);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct op_tree *tree = ctx->worker->trace.roles & ROLES_OPS ? context_op_tree(ctx) : NULL;
    struct labelling labelling = {groups_of(ctx, table),
                                  names_of_class(ctx->heap, &ctx->worker->trace.categories, NAME_LABEL_CATEGORY)};
    for (size_t track = 0; tree && labelling.is_label && track < ctx->worker->trace.tracks.count; track++)
        op_tree_walk(ctx, tree, track, add_op, &labelling);
    if (labelling.is_label)
        earlier_ops_walk(ctx, add_op, &labelling);
}

static const struct column columns[] = {LABELS_COLUMNS(COLUMN)};

const struct analysis labels_analysis = {
    .table = {"labels", "Host and device time under each label, such as one from `record_function`.",
              "These are the rows of `operators` that are labels. Traces from before 2023 do not tell the two apart.",
              TABLE_COLUMNS(columns), .largest_first = "device_total_ns",
              .when_empty = "labels: in PyTorch, put `with torch.profiler.record_function(\"name\"):` around parts of "
                            "the step; for JAX, see `scopes` and `spans`"},
    .digest = digest,
};
