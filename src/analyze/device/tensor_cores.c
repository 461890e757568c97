#include "analyze/device/tensor_cores.h"

#include "analyze/device/tensor_core_use.h"

static void digest(struct worker_context *ctx, struct table *table)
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

static void derive(void *cells)
{
    struct tensor_cores_row *row = cells;
    row->share_pct = percent_cell(row->tensor_core_ns, row->kernel_ns);
}

static const struct column columns[] = {TENSOR_CORES_COLUMNS(COLUMN)};

const struct analysis tensor_cores_analysis = {
    .table = {"tensor_cores", "Kernel time on tensor cores by operator, as guessed from kernels' names.",
              "No trace says whether a kernel used them. AMD's matrix cores count too. `gpu_summary` has the share "
              "for a whole device, and `kernel_details` the guess for each kernel.",
              TABLE_COLUMNS(columns), .largest_first = "kernel_ns",
              .when_empty = "a GPU's kernels: record with ProfilerActivity.CUDA", .derive = derive},
    .digest = digest,
};
