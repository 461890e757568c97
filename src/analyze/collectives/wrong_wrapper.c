// The job is parallel in a way that is known to be slow on GPUs.
#include "analyze/steps/step_rule.h"

static size_t count_devices(struct worker_context *ctx)
{
    CLEANUP(map_deinit) struct map seen = {.heap = ctx->heap};
    size_t count = 0;
    VEC_EACH (track, &ctx->worker->trace.tracks)
        count += track->roles & ROLES_DEVICE && !(*map_at(&seen, track->pid))++;
    return count;
}

static int64_t count_gloo_ops(const struct worker *worker)
{
    int64_t count = 0;
    VEC_EACH (ref, &worker->trace.rare)
        count += bytes_starts(worker_text(worker, worker_span(worker, *ref)->name), "gloo:");
    return count;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!(worker->trace.roles & ROLES(ROLE_KERNEL)))
        return;
    struct finding finding = {.kind = FINDING_wrong_wrapper, .worker = bytes_of(ctx->identity.worker)};
    size_t devices = strpool_find(&worker->strings, BYTES("DataParallel.forward")) ? count_devices(ctx) : 0;
    int64_t gloo_ops = worker->trace.roles & ROLES(ROLE_COMM_KERNEL) ? 0 : count_gloo_ops(worker);
    if (devices > 1) {
        finding.message =
            heap_format(ctx->heap,
                        "%s drives %zu devices from one process with DataParallel, which copies the model "
                        "in every step and shares one Python interpreter.",
                        ctx->identity.worker, devices);
        finding.advice = "Use DistributedDataParallel, with a process for each device: torchrun --nproc-per-node=gpu.";
        finding.evidence = (struct evidence){"operators", finding.worker, BYTES("DataParallel")};
    } else if (gloo_ops) {
        finding.message =
            heap_format(ctx->heap, "%s computes on a GPU but exchanges data through the host, in %s to gloo.",
                        ctx->identity.worker, say_counted(ctx->heap, gloo_ops, "call"));
        finding.advice = "Pass backend=\"nccl\" to init_process_group.";
        finding.evidence = (struct evidence){"collectives", finding.worker};
    }
    if (finding.message)
        finding_add(table, &finding);
}

const struct analysis wrong_wrapper_rule = {RULE(wrong_wrapper), .digest = digest};
