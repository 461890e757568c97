#include "analyze/device/tensor_core_use.h"

#include "analyze/operators/op_rows.h"
#include "frameworks/framework.h"

enum { JUDGED_AS_OP = 1, JUDGED_AS_KERNEL = 2, ELIGIBLE = 4 };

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

static void build(struct worker_context *ctx, void *part)
{
    const struct worker *worker = ctx->worker;
    struct tensor_cores *cores = part;
    size_t name_count = strpool_size(&worker->strings);
    cores->used_by = HEAP_ARRAY(ctx->heap, bool, name_count);
    cores->by_op = HEAP_ARRAY(ctx->heap, struct core_times, name_count);
    uint8_t *verdicts = HEAP_ARRAY(ctx->heap, uint8_t, name_count);
    bool **eligible = HEAP_ARRAY(ctx->heap, bool *, worker->trace.tracks.count);
    const struct op_tree *tree = worker->trace.roles & ROLES_KERNELS ? context_op_tree(ctx) : NULL;
    if (!tree || heap_failed(ctx->heap))
        return;
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        if (!(verdicts[kernel->name] & JUDGED_AS_KERNEL))
            cores->used_by[kernel->name] = name_is(worker_text(worker, kernel->name), NAME_TENSOR_CORE_KERNEL);
        verdicts[kernel->name] |= JUDGED_AS_KERNEL;
        struct span_ref owner = op_tree_parent(tree, worker_launch(worker, kernel));
        bool owned = owner.index != NO_SPAN, uses = cores->used_by[kernel->name];
        if (owned && !eligible[owner.track] &&
            !(eligible[owner.track] = mark_eligible(ctx, tree, owner.track, verdicts)))
            return;
        bool could = owned && eligible[owner.track][owner.index];
        add_kernel(&cores->all, span_length(kernel), uses, could);
        add_kernel(&cores->by_op[launching_op_name(worker, tree, kernel)], span_length(kernel), uses, could);
    }
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(ctx->heap, eligible[i]);
}

const struct tensor_cores *context_tensor_cores(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct tensor_cores), build};
    return context_cached(ctx, &part);
}
