// Matrix products and convolutions run without the tensor cores that the device has.
#include "analyze/device/tensor_core_use.h"
#include "analyze/steps/step_rule.h"

enum { LEAST_PCT = 10, FIRST_WITH_CORES = 7, FIRST_WITH_TF32 = 8 };

// AMD's devices state a compute capability too; their calls start with "hip".
static bool calls_cuda(const struct worker *worker)
{
    EACH_SPAN (call, worker, ROLES(ROLE_CALL))
        return bytes_starts(worker_text(worker, call->name), "cu");
    return false;
}

static bool uses_them(struct worker_context *ctx)
{
    bool *seen = HEAP_ARRAY(ctx->heap, bool, strpool_size(&ctx->worker->strings));
    EACH_SPAN (kernel, ctx->worker, seen ? ROLES(ROLE_KERNEL) : 0) {
        if (!seen[kernel->name] && kernel_uses_tensor_cores(worker_text(ctx->worker, kernel->name)))
            return true;
        seen[kernel->name] = true;
    }
    return false;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    int64_t major = worker->trace.devices.count ? INT64_MAX : UNKNOWN;
    VEC_EACH (device, &worker->trace.devices)
        major = min_i64(major, device->compute_major);
    if (major < FIRST_WITH_CORES || !calls_cuda(worker) || uses_them(ctx))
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
    finding.advice = major >= FIRST_WITH_TF32
                         ? "Run the model under torch.autocast(\"cuda\", dtype=torch.bfloat16), or allow TF32 with "
                           "torch.set_float32_matmul_precision(\"high\")."
                         : "Run the model under torch.autocast(\"cuda\", dtype=torch.float16), with a GradScaler.";
    finding.evidence = (struct evidence){"tensor_cores", finding.worker};
    finding_add(table, &finding);
}

const struct analysis no_tensor_cores_rule = {RULE(no_tensor_cores), .digest = digest};
