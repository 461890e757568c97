// Judges each name once and sums kernel time by the op that launched it, for the table `tensor_cores`.
#include "analyze/device/tensor_cores.h"

#include "analyze/analysis.h"
#include "analyze/kernels/classes.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"

// Any call tells which maker's runtime it is; a trace of the device alone has none.
enum tensor_core_kind tensor_cores_available(const struct worker *worker)
{
    const struct device *oldest = NULL;
    VEC_EACH (device, &worker->trace.devices)
        oldest = !oldest || device->compute_major < oldest->compute_major ? device : oldest;
    if (!oldest || oldest->compute_major == UNKNOWN)
        return TENSOR_CORES_UNKNOWN;
    struct bytes name = worker_text(worker, oldest->name);
    EACH_SPAN (call, worker, ROLES(ROLE_CALL))
        return tensor_cores_of_device(name, oldest->compute_major, worker_text(worker, call->name));
    return tensor_cores_of_device(name, oldest->compute_major, BYTES(""));
}

enum { JUDGED_AS_OP = 1, ELIGIBLE = 2 };

// By span: whether it is an eligible op or lies in one. Null when the heap fails.
static bool *mark_eligible(struct worker_context *ctx, const struct op_tree *tree, size_t index, uint8_t *verdicts)
{
    const struct track *track = &ctx->worker->trace.tracks.items[index];
    const uint32_t *parents = tree->tracks[index].parents;
    bool *eligible = HEAP_ARRAY(ctx->heap, bool, track->spans.count);
    for (size_t i = 0; eligible && i < track->spans.count; i++) {
        const struct span *op = &track->spans.items[i];
        if (!span_is(op, ROLES_OPS))
            continue;
        if (!(verdicts[op->name] & JUDGED_AS_OP))
            verdicts[op->name] |=
                JUDGED_AS_OP | (name_is(worker_text(ctx->worker, op->name), NAME_MATRIX_OP) ? ELIGIBLE : 0);
        eligible[i] = verdicts[op->name] & ELIGIBLE || (parents[i] != NO_SPAN && eligible[parents[i]]);
    }
    return eligible;
}

static void add_kernel(struct core_times *times, int64_t length_ns, bool uses, bool eligible)
{
    accumulate(&times->kernel_ns, length_ns);
    accumulate(&times->tensor_core_ns, uses ? length_ns : 0);
    accumulate(&times->eligible_ns, eligible ? length_ns : 0);
    accumulate(&times->missed_ns, eligible && !uses ? length_ns : 0);
}

static void build_tensor_core_use(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    struct tensor_cores *cores = value;
    size_t name_count = strpool_size(&worker->strings);
    cores->used_by = HEAP_ARRAY(ctx->heap, bool, name_count);
    cores->by_op = HEAP_ARRAY(ctx->heap, struct core_times, name_count);
    uint8_t *verdicts = HEAP_ARRAY(ctx->heap, uint8_t, name_count);
    bool **eligible = HEAP_ARRAY(ctx->heap, bool *, worker->trace.tracks.count);
    const struct op_tree *tree = worker->trace.roles & ROLES_KERNELS ? context_op_tree(ctx) : NULL;
    const struct kernel_classes *classes = tree ? context_kernel_classes(ctx) : NULL;
    if (!classes || heap_failed(ctx->heap))
        return;
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        const struct classed_kernel *classed = kernel_classed(classes, worker, kernel_track, kernel);
        cores->used_by[kernel->name] = classed->signs & SIGN_TENSOR_CORES;
        struct span_ref owner = op_tree_parent(tree, worker_launch(worker, kernel));
        bool owned = owner.index != NO_SPAN, uses = cores->used_by[kernel->name];
        if (owned && !eligible[owner.track] &&
            !(eligible[owner.track] = mark_eligible(ctx, tree, owner.track, verdicts)))
            return;
        bool could =
            (owned && eligible[owner.track][owner.index]) ||
            (kernel_class_multiplies(classed->class) && classed->signs & (SIGN_TENSOR_CORES | SIGN_PLAIN_CORES));
        add_kernel(&cores->by_op[classed->op], span_length(kernel), uses, could);
    }
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(ctx->heap, eligible[i]);
}

const struct tensor_cores *context_tensor_cores(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(struct tensor_cores), build_tensor_core_use};
    return context_cached(ctx, &cached);
}

// ---- `tensor_cores`: their use by operator

#define TENSOR_CORES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The innermost op around the kernels' launches. Null for kernels that have none.") \
    X(kernel_ns, DURATION, SUM, "The total time of its kernels.") \
    X(tensor_core_ns, DURATION, SUM, "The time of its kernels whose names suggest tensor cores.") \
    X(share_pct, PERCENT, DERIVED, "`tensor_core_ns` as a share of `kernel_ns`.") \
    X(eligible_ns, DURATION, SUM, \
      "The time of its kernels that could use tensor cores: those of convolutions, matrix products and attention.") \
    X(missed_ns, DURATION, SUM, "The time of the eligible kernels that do not use tensor cores.")

struct tensor_cores_row {
    TENSOR_CORES_COLUMNS(ROW_FIELD)
};

static void digest_tensor_cores(struct worker_context *ctx, struct table *table)
{
    if (!(ctx->worker->trace.roles & ROLES_KERNELS) || !tensor_cores_can_be_guessed(ctx->worker))
        return;
    const struct tensor_cores *cores = context_tensor_cores(ctx);
    for (uint32_t name = 0; cores && name < strpool_size(&ctx->worker->strings); name++) {
        const struct core_times *times = &cores->by_op[name];
        if (!times->kernel_ns)
            continue;
        struct tensor_cores_row *row = table_add(table);
        row->name = context_text(ctx, table, name);
        row->kernel_ns = times->kernel_ns;
        row->tensor_core_ns = times->tensor_core_ns;
        row->eligible_ns = times->eligible_ns;
        row->missed_ns = times->missed_ns;
    }
}

static void derive_tensor_cores(void *cells)
{
    struct tensor_cores_row *row = cells;
    row->share_pct = percent_cell(row->tensor_core_ns, row->kernel_ns);
}

static const struct column tensor_cores_columns[] = {TENSOR_CORES_COLUMNS(COLUMN)};

const struct analysis tensor_cores_analysis = {
    .table = {"tensor_cores", "Kernel time on tensor cores by operator, as guessed from kernels' names.",
              "No trace says whether a kernel used them. AMD's matrix cores count too. `gpu_summary` has the share "
              "for a whole device, and `kernel_details` the guess for each kernel.",
              TABLE_COLUMNS(tensor_cores_columns), .largest_first = "kernel_ns",
              .when_empty = "a GPU's kernels: record with ProfilerActivity.CUDA", .derive = derive_tensor_cores},
    .digest = digest_tensor_cores,
};
