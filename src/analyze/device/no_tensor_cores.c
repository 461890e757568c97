// Matrix products and convolutions run without the tensor cores that the device has.
#include "analyze/device/tensor_core_use.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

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

static void digest(struct worker_context *ctx, struct table *table)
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

const struct analysis no_tensor_cores_rule = {RULE(no_tensor_cores), .digest = digest};
