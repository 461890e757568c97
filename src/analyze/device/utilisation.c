// Sums the costs of the ops that ran in the counted steps.
#include "analyze/device/utilisation.h"

#include "analyze/device/costs.h"
#include "analyze/kernels/counted.h"
#include "analyze/operators/row_groups.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct op_costs *costs = ctx->worker->trace.roles & ROLES(ROLE_KERNEL) ? context_op_costs(ctx) : NULL;
    if (!costs)
        return;
    double flops = 0, ideal_ns = 0;
    int64_t covered_ns = 0, unrated_ns = 0;
    VEC_EACH (op, &costs->ops) {
        if (!isfinite(op->flops))
            continue;
        flops += op->flops * op->counted_calls;
        accumulate(&covered_ns, op->counted_ns);
        if (op->peak_tflops > 0)
            ideal_ns += op->flops * op->counted_calls / op->peak_tflops / 1000;
        else
            accumulate(&unrated_ns, op->counted_ns);
    }
    const struct counted_steps *steps = covered_ns ? context_steps_or_all(ctx) : NULL;
    if (!steps)
        return;
    struct utilisation_row *row = table_add(table);
    row->flops = real_cell(flops);
    row->ideal_ns = unrated_ns || !(ideal_ns < 0x1p63) ? UNKNOWN : llround(ideal_ns);
    row->device_ns = multiply_saturating(interval_sums_length(&steps->windows), costs->device_count);
    row->covered_ns = covered_ns;
    row->kernel_ns = costs->counted_kernel_ns;
    row->unrated_ns = unrated_ns;
}

static void derive(void *cells)
{
    struct utilisation_row *row = cells;
    double ideal_ns = row->unrated_ns || row->ideal_ns == UNKNOWN ? NAN : (double)row->ideal_ns;
    row->peak_pct = share_cell(ideal_ns / (double)row->device_ns);
    row->tflops = real_cell(cell_real(row->flops) / (double)row->device_ns / 1000);
    row->peak_tflops = real_cell(cell_real(row->flops) / ideal_ns / 1000);
    row->covered_pct = percent_cell(row->covered_ns, row->kernel_ns);
}

static const struct column columns[] = {UTILISATION_COLUMNS(COLUMN)};

const struct analysis utilisation_analysis = {
    .table = {"utilisation", "Model FLOPs utilisation (MFU): achieved FLOP/s as a share of the devices' peak.",
              "It covers the counted steps, or all the work if the trace has no steps. It is a lower bound if the "
              "FLOPs of some matrix kernels are not known; see `covered_pct`. The peaks are those of `throughput`.",
              TABLE_COLUMNS(columns),
              .when_empty = "kernels of matrix products, convolutions or attention with their shapes: record with "
                            "ProfilerActivity.CUDA and record_shapes=True",
              .derive = derive},
    .needs = NEED_COSTS,
    .digest = digest,
};
