// The rules about a busy device: `unfused_elementwise`, `unfused_attention`, `misaligned_matmul`, `layout_changes`,
// `no_tensor_cores` and `exposed_copy`. Each words what the remedies of its kind amount to, and
// a replay then decides whether that is a finding (causes/device.c).
#include "analyze/device/remedied.h"
#include "analyze/device/remedies.h"
#include "analyze/device/tensor_cores.h"
#include "analyze/kernels/counted.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

enum { LEAST_PCT = 5, ELEMENTWISE_LEAST_PCT = 10 };

// A finding that lacks only its message and advice, and the parts of a message.
struct draft {
    struct finding finding;
    const struct counted_steps *steps;
    const struct remedied_time *time;
    const char *worker;
    const char *count;  // "120 kernels a step"
    const char *length; // "74.0 ms of each 412 ms step"
    const char *owners; // ", most of all under a and b, in M", or empty
    const char *event;  // the name of the kernel or copy in which most is saved
};

static const char *say_owners(struct heap *heap, const struct remedied_owners *owners)
{
    struct buffer text = {.heap = heap};
    for (size_t i = 0; i < MOST_OWNERS_NAMED && owners->ops[i].size; i++) {
        bool is_last = i + 1 == MOST_OWNERS_NAMED || !owners->ops[i + 1].size;
        buffer_format(&text, "%s%s", !i ? ", mainly under " : is_last ? " and " : ", ", say_name(heap, owners->ops[i]));
    }
    if (owners->module.size)
        buffer_format(&text, "%s in %s", text.count ? "," : ", mainly", say_name(heap, owners->module));
    return buffer_text(&text);
}

// False if the remedies save too little to gain `least_pct` of a step, even on a device that is all that it waits for.
static bool start_draft(struct worker_context *ctx, enum finding_kind kind, int least_pct, struct draft *draft)
{
    const struct remedied_time *time = remedied_time_of(ctx, kind);
    const struct counted_steps *steps = time ? context_steps_or_all(ctx) : NULL;
    if (!steps || time->saved_ns <= percent_of(steps->total_ns, least_pct))
        return false;
    struct heap *heap = ctx->heap;
    struct remedied_owners owners = remedied_owners_of(ctx, kind, time);
    bool copies = kind == FINDING_exposed_copy;
    *draft = (struct draft){
        .finding = finding_in_steps(ctx, steps, kind),
        .steps = steps,
        .time = time,
        .worker = ctx->identity.worker,
        .count = heap_format(heap, "%s%s",
                             say_counted(heap, max_i64((time->count + steps->count / 2) / steps->count, 1), "kernel"),
                             steps->marked ? " a step" : ""),
        .length = say_of_step(heap, steps, copies ? time->saved_ns : time->length_ns),
        .owners = say_owners(heap, &owners),
        .event = say_kernel(heap, owners.event),
    };
    draft->finding.at_stake_ns = min_i64(time->saved_ns, steps->total_ns); // streams may run side by side
    draft->finding.subject = owners.module.size ? owners.module : owners.ops[0].size ? owners.ops[0] : owners.event;
    draft->finding.evidence.table = copies ? "copies" : "kernel_details";
    return true;
}

static void add_draft(struct worker_context *ctx, struct table *table, struct draft *draft, enum advice_topic topic)
{
    draft->finding.advice = framework_advice(ctx->worker->trace.framework, topic);
    finding_add(table, &draft->finding);
}

static void digest_unfused_elementwise(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_unfused_elementwise, ELEMENTWISE_LEAST_PCT, &d))
        return;
    d.finding.message =
        heap_format(ctx->heap,
                    "%s spends %s in chains of elementwise ops, casts and reductions: %s%s. The gain assumes that up "
                    "to %d in a row fuse into one kernel, which takes as long as the longest of them.",
                    d.worker, d.length, d.count, d.owners, MOST_FUSED_KERNELS);
    add_draft(ctx, table, &d, ADVICE_UNFUSED_ELEMENTWISE);
}

const struct analysis unfused_elementwise_rule = {RULE(unfused_elementwise), .digest = digest_unfused_elementwise};

static void digest_unfused_attention(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_unfused_attention, LEAST_PCT, &d))
        return;
    d.finding.message = heap_format(ctx->heap,
                                    "%s computes attention unfused, as a matrix product, a softmax and another "
                                    "product. The passes over the attention scores take %s%s. The gain assumes that a "
                                    "fused kernel takes as long as the two products would on aligned sizes.",
                                    d.worker, d.length, d.owners);
    add_draft(ctx, table, &d, ADVICE_UNFUSED_ATTENTION);
}

const struct analysis unfused_attention_rule = {RULE(unfused_attention), .digest = digest_unfused_attention};

static void digest_misaligned_matmul(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_misaligned_matmul, LEAST_PCT, &d))
        return;
    d.finding.message = heap_format(ctx->heap,
                                    "%s spends %s in matrix products with a dimension that is not aligned%s. They run "
                                    "on kernels such as %s. The gain assumes that aligned ones take %s of that time.",
                                    d.worker, d.length, d.owners, d.event,
                                    say_share(ctx->heap, d.time->length_ns - d.time->saved_ns, d.time->length_ns));
    add_draft(ctx, table, &d, ADVICE_MISALIGNED_PRODUCTS);
}

const struct analysis misaligned_matmul_rule = {RULE(misaligned_matmul), .digest = digest_misaligned_matmul};

static void digest_layout_changes(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_layout_changes, LEAST_PCT, &d))
        return;
    d.finding.message =
        heap_format(ctx->heap,
                    "%s spends %s converting tensors to the memory layout of its convolutions and back: %s, such as "
                    "%s%s. The gain assumes that a channels-last layout needs no conversions.",
                    d.worker, d.length, d.count, d.event, d.owners);
    add_draft(ctx, table, &d, ADVICE_LAYOUT_CHANGES);
}

const struct analysis layout_changes_rule = {RULE(layout_changes), .digest = digest_layout_changes};

static void digest_no_tensor_cores(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_no_tensor_cores, LEAST_PCT, &d))
        return;
    d.finding.message = heap_format(ctx->heap,
                                    "%s spends %s in matrix products and convolutions without tensor cores%s. They run "
                                    "on kernels such as %s. The gain assumes that tensor cores are %d times as fast.",
                                    d.worker, d.length, d.owners, d.event, TENSOR_CORE_SPEEDUP);
    d.finding.evidence.table = "tensor_cores";
    bool has_tf32 = tensor_cores_available(ctx->worker) == TENSOR_CORES_TF32;
    add_draft(ctx, table, &d, has_tf32 ? ADVICE_UNUSED_TF32_CORES : ADVICE_UNUSED_FP16_CORES);
}

const struct analysis no_tensor_cores_rule = {RULE(no_tensor_cores), .digest = digest_no_tensor_cores};

static void digest_exposed_copy(struct worker_context *ctx, struct table *table)
{
    struct draft d;
    if (!start_draft(ctx, FINDING_exposed_copy, LEAST_PCT, &d))
        return;
    const char *assumption =
        d.time->kernel_ns >= d.time->saved_ns
            ? "The gain assumes that the copies overlap with kernels, or are avoided."
            : heap_format(
                  ctx->heap,
                  "The gain assumes that the copies are avoided, as overlapping them with kernels could hide only %s.",
                  say_per_step(ctx->heap, d.steps, d.time->kernel_ns));
    d.finding.message = heap_format(ctx->heap, "A device of %s computes nothing during copies such as %s, for %s%s. %s",
                                    d.worker, d.event, d.length, d.owners, assumption);
    add_draft(ctx, table, &d, ADVICE_EXPOSED_COPIES);
}

const struct analysis exposed_copy_rule = {RULE(exposed_copy), .digest = digest_exposed_copy};
