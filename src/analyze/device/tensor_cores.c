// Judges each name once and sums kernel time by the op that launched it, for the table `tensor_cores` and the rule
// `no_tensor_cores`.
#include "analyze/device/tensor_cores.h"

#include "analyze/analysis.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"
#include "analyze/steps/step_rule.h"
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
    static const struct cached cached = {sizeof(struct tensor_cores), build_tensor_core_use};
    return context_cached(ctx, &cached);
}

// ---- `tensor_cores`: their use by operator

#define TENSOR_CORES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The innermost op around the kernels' launches. Null for kernels that have none.") \
    X(kernel_ns, DURATION, SUM, "The durations of its kernels.") \
    X(tensor_core_ns, DURATION, SUM, "Of those whose names suggest tensor cores.") \
    X(share_pct, PERCENT, DERIVED, "Their share.") \
    X(eligible_ns, DURATION, SUM, "Of those that were launched within a convolution, a matrix product or attention.") \
    X(missed_ns, DURATION, SUM, "Of the eligible ones that do not use tensor cores.")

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
        if (ctx->worker->trace.conventions.ops_stated) // the names of compiled ops do not say what they compute
            continue;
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

// ---- Matrix products and convolutions run without the tensor cores that the device has

enum { LEAST_PCT = 10 };

// What the oldest of the worker's devices has.
static enum tensor_core_kind available_cores(const struct worker *worker)
{
    int64_t major = worker->trace.devices.count ? INT64_MAX : UNKNOWN;
    VEC_EACH (device, &worker->trace.devices)
        major = min_i64(major, device->compute_major);
    EACH_SPAN (call, worker, major == UNKNOWN ? 0 : ROLES(ROLE_CALL))
        return tensor_cores_of_device(major, worker_text(worker, call->name));
    return TENSOR_CORES_UNKNOWN;
}

static bool uses_them(struct worker_context *ctx)
{
    bool *seen = HEAP_ARRAY(ctx->heap, bool, strpool_size(&ctx->worker->strings));
    EACH_SPAN (kernel, ctx->worker, seen ? ROLES(ROLE_KERNEL) : 0) {
        if (!seen[kernel->name] && name_is(worker_text(ctx->worker, kernel->name), NAME_TENSOR_CORE_KERNEL))
            return true;
        seen[kernel->name] = true;
    }
    return false;
}

static void digest_no_tensor_cores(struct worker_context *ctx, struct table *table)
{
    enum tensor_core_kind available = available_cores(ctx->worker);
    if (available == TENSOR_CORES_UNKNOWN || uses_them(ctx))
        return;
    const struct tensor_cores *cores = context_tensor_cores(ctx);
    if (!cores || cores->all.eligible_ns <= percent_of(cores->all.kernel_ns, LEAST_PCT))
        return;
    struct finding finding = {.kind = FINDING_no_tensor_cores, .worker = bytes_of(ctx->identity.worker)};
    finding.message =
        heap_format(ctx->heap,
                    "Matrix products and convolutions take %s of the kernel time of %s, and going by the "
                    "kernels' names none uses tensor cores.",
                    say_share(ctx->heap, cores->all.eligible_ns, cores->all.kernel_ns), ctx->identity.worker);
    enum advice_topic topic = available == TENSOR_CORES_TF32 ? ADVICE_UNUSED_TF32_CORES : ADVICE_UNUSED_FP16_CORES;
    finding.advice = framework_advice(ctx->worker->trace.framework, topic);
    finding.evidence = (struct evidence){"tensor_cores", finding.worker};
    finding_add(table, &finding);
}

const struct analysis no_tensor_cores_rule = {RULE(no_tensor_cores), .digest = digest_no_tensor_cores};
