// The tables of host and device time by op: `operators`, `shapes` and `labels`. Each is one walk of the op tree.
#include "analyze/operators/operators.h"

#include "analyze/operators/captured_ops.h"
#include "analyze/operators/compiled_ops.h"
#include "frameworks/framework.h"

// ---- `operators`

struct op_totals {
    OP_COLUMNS(ROW_FIELD)
};

static struct op_totals op_totals_of(const struct span *op, const struct op_times *times)
{
    return (struct op_totals){.calls = !times->is_earlier,
                              .host_total_ns = span_length(op),
                              .host_self_ns = times->host_self_ns,
                              .device_total_ns = times->device_total_ns,
                              .device_self_ns = times->device_self_ns};
}

static void op_totals_add(struct op_totals *sum, struct op_totals more)
{
    sum->calls += more.calls;
    accumulate(&sum->host_total_ns, more.host_total_ns);
    accumulate(&sum->host_self_ns, more.host_self_ns);
    accumulate(&sum->device_total_ns, more.device_total_ns);
    accumulate(&sum->device_self_ns, more.device_self_ns);
}

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    if (op->role != ROLE_STEP)
        op_totals_add(&((struct op_totals *)context)[op->name], op_totals_of(op, times));
}

struct op_sum_job {
    struct worker_context *ctx;
    const struct op_tree *tree;
    atomic_size_t next_track;
    pthread_mutex_t lock;
    struct op_totals *totals; // by name
};

// Each thread sums whichever tracks it takes, and then adds its sums to the whole.
static void sum_tracks(void *argument)
{
    struct op_sum_job *job = argument;
    const struct worker *worker = job->ctx->worker;
    struct op_totals *own = HEAP_ARRAY(job->ctx->heap, struct op_totals, strpool_size(&worker->strings));
    if (!own)
        return;
    for (size_t track; (track = atomic_fetch_add(&job->next_track, 1)) < worker->trace.tracks.count;)
        op_tree_walk(job->ctx, job->tree, track, add_op, own);
    pthread_mutex_lock(&job->lock);
    for (size_t name = 0; name < strpool_size(&worker->strings); name++)
        op_totals_add(&job->totals[name], own[name]);
    pthread_mutex_unlock(&job->lock);
    heap_free(job->ctx->heap, own);
}

static void digest_nested(struct worker_context *ctx, struct table *table)
{
    size_t name_count = strpool_size(&ctx->worker->strings);
    struct op_sum_job job = {.ctx = ctx, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(ctx->worker->trace.roles & ROLES_OPS || ctx->worker->trace.has_captured_ops || earlier_ops_exist(ctx)) ||
        !(job.tree = context_op_tree(ctx)) || !(job.totals = HEAP_ARRAY(ctx->heap, struct op_totals, name_count)))
        return;
    parallel_run(ctx->pool, sum_tracks, &job);
    earlier_ops_walk(ctx, add_op, job.totals);
    captured_ops_walk(ctx, job.tree, add_op, job.totals);
    for (uint32_t name = 0; name < name_count; name++) {
        if (!job.totals[name].calls && !job.totals[name].device_total_ns)
            continue;
        struct operators_row *row = table_add(table);
        row->name = context_text(ctx, table, name);
        const struct op_totals *totals = &job.totals[name];
#define COPY_CELL(column, ...) row->column = totals->column;
        OP_COLUMNS(COPY_CELL)
#undef COPY_CELL
    }
    heap_free(ctx->heap, job.totals);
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

static void digest_operators(struct worker_context *ctx, struct table *table)
{
    (ctx->worker->trace.conventions.ops_stated ? digest_compiled : digest_nested)(ctx, table);
}

static const struct column operators_columns[] = {OPERATORS_COLUMNS(COLUMN)};

const struct analysis operators_analysis = {
    .table = {"operators", "Host and device time by operator.",
              "A device event (a kernel, copy or fill) belongs to the innermost op around the call that launched it. "
              "An op whose only child has the same name counts once, as in PyTorch's table. Backward ops run on "
              "another thread, so a label around `backward()` does not include them. For JAX a row is an HLO op, named "
              "`<module>/<op>`: device times and calls come from its spans on devices, and host times from its spans "
              "on the host (on a GPU, its launches).",
              TABLE_COLUMNS(operators_columns), .largest_first = "host_self_ns",
              .when_empty = "operators: record with ProfilerActivity.CPU"},
    .digest = digest_operators,
};

// ---- `shapes`: by operator and the shapes of its inputs

#define SHAPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(shapes, TEXT, KEY, "A JSON list with the sizes of each input; `[]` for an input that is not a tensor.") \
    OP_COLUMNS(X)

struct shapes_row {
    SHAPES_COLUMNS(ROW_FIELD)
};

static void add_shaped_op(void *context, const struct span *op, const struct op_times *times)
{
    struct row_groups *groups = context;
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

static void digest_shapes(struct worker_context *ctx, struct table *table)
{
    const struct op_tree *tree = worker_has_attr(ctx->worker, ATTR_INPUT_DIMS) ? context_op_tree(ctx) : NULL;
    struct row_groups groups = groups_of(ctx, table);
    for (size_t track = 0; tree && track < ctx->worker->trace.tracks.count; track++)
        op_tree_walk(ctx, tree, track, add_shaped_op, &groups);
    if (!tree)
        return;
    earlier_ops_walk(ctx, add_shaped_op, &groups);
    captured_ops_walk(ctx, tree, add_shaped_op, &groups);
}

static const struct column shapes_columns[] = {SHAPES_COLUMNS(COLUMN)};

const struct analysis shapes_analysis = {
    .table = {"shapes", "Host and device time by operator and input shapes.",
              "An op's rows add up to its row in `operators`.", TABLE_COLUMNS(shapes_columns),
              .largest_first = "host_self_ns",
              .when_empty = "the shapes of inputs: in PyTorch, record with record_shapes=True; for JAX, see `hlo_ops`"},
    .needs = NEED_SHAPES,
    .digest = digest_shapes,
};

// ---- `labels`: under each label that the program set

#define LABELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The label.") \
    OP_COLUMNS(X)

struct labels_row {
    LABELS_COLUMNS(ROW_FIELD)
};

struct label_rows {
    struct row_groups groups;
    bool *is_label; // by category
};

static void add_label(void *context, const struct span *op, const struct op_times *times)
{
    struct label_rows *rows = context;
    if (!rows->is_label[op->category] || op->role == ROLE_STEP)
        return;
    uint32_t key[] = {op->name};
    bool is_new;
    struct labels_row *row = groups_row(&rows->groups, KEY_OF(key), &is_new);
    if (is_new)
        row->name = context_text(rows->groups.ctx, rows->groups.table, op->name);
    OP_ROW_ADD(row, op, times);
}

static void digest_labels(struct worker_context *ctx, struct table *table)
{
    const struct op_tree *tree = ctx->worker->trace.roles & ROLES_OPS ? context_op_tree(ctx) : NULL;
    struct label_rows rows = {groups_of(ctx, table),
                              names_of_class(ctx->heap, &ctx->worker->trace.categories, NAME_LABEL_CATEGORY)};
    for (size_t track = 0; tree && rows.is_label && track < ctx->worker->trace.tracks.count; track++)
        op_tree_walk(ctx, tree, track, add_label, &rows);
    if (rows.is_label)
        earlier_ops_walk(ctx, add_label, &rows);
}

static const struct column labels_columns[] = {LABELS_COLUMNS(COLUMN)};

const struct analysis labels_analysis = {
    .table = {"labels", "Host and device time under each label, such as one from `record_function`.",
              "These are the rows of `operators` that are labels. Traces from before 2023 do not distinguish labels "
              "from ops.",
              TABLE_COLUMNS(labels_columns), .largest_first = "device_total_ns",
              .when_empty = "labels: in PyTorch, put `with torch.profiler.record_function(\"name\"):` around parts of "
                            "the step; for JAX, see `scopes` and `spans`"},
    .digest = digest_labels,
};
