#include "analyze/device/gpu_summary.h"

#include "analyze/device/streams.h"
#include "analyze/device/tensor_core_use.h"
#include "analyze/device/weighted.h"
#include "analyze/operators/row_groups.h"
#include "analyze/steps/counted_steps.h"

struct usage {
    const struct track *first_stream;
    struct intervals busy;
    struct load blocks;
    struct weighted occupancy_pct;
    int64_t kernel_ns, tensor_core_ns;
};

static void add_stream(struct worker_context *ctx, const struct tensor_cores *cores, const struct ruler *time,
                       const struct track *stream, struct usage *usage)
{
    VEC_EACH (kernel, &stream->spans) {
        if (!span_is(kernel, ROLES_KERNELS))
            continue;
        int64_t within_ns = ruler_length_within(time, (struct interval){kernel->start_ns, kernel->end_ns});
        double blocks = worker_attr_real(ctx->worker, kernel->attrs, ATTR_BLOCKS_PER_SM);
        intervals_add(ctx->heap, &usage->busy, kernel->start_ns, kernel->end_ns);
        if (blocks > 0)
            load_add(ctx->heap, &usage->blocks, kernel->start_ns, kernel->end_ns, fmin(blocks, 1));
        weighted_add(&usage->occupancy_pct, worker_attr_real(ctx->worker, kernel->attrs, ATTR_OCCUPANCY), within_ns);
        accumulate(&usage->kernel_ns, within_ns);
        accumulate(&usage->tensor_core_ns, cores->used_by[kernel->name] ? within_ns : 0);
    }
}

// The time for which all multiprocessors would have been in use.
static double filled_ns(const struct load *blocks, const struct ruler *time)
{
    double sum_ns = blocks->rises.count ? 0 : NAN;
    for (struct stretch stretch = {0}; load_next(blocks, &stretch);)
        if (stretch.level > 0)
            sum_ns += fmin(stretch.level, 1) * (double)ruler_length_within(time, stretch.time);
    return sum_ns;
}

static void describe_device(const struct worker_context *ctx, const struct device *device, struct table *table,
                            struct gpu_summary_row *row)
{
    row->name = context_text(ctx, table, device->name);
    row->memory_bytes = device->memory_bytes;
    row->multiprocessors = device->multiprocessors;
    if (device->compute_major != UNKNOWN && device->compute_minor != UNKNOWN)
        row->capability = table_intern_text(table, heap_format(ctx->heap, "%lld.%lld", (long long)device->compute_major,
                                                               (long long)device->compute_minor));
}

static void add_row(struct worker_context *ctx, const struct ruler *time, struct usage *usage, struct table *table)
{
    const struct device *device = stream_device(ctx->worker, usage->first_stream);
    intervals_settle(ctx->heap, &usage->busy);
    load_settle(ctx->heap, &usage->blocks);
    struct gpu_summary_row *row = table_add(table);
    row->device = table_label(table, worker_text(ctx->worker, usage->first_stream->pid));
    row->window_ns = ruler_length(time);
    int64_t busy_ns = 0;
    VEC_EACH (stretch, &usage->busy)
        busy_ns += ruler_length_within(time, *stretch);
    row->utilization_pct = percent_cell(busy_ns, row->window_ns);
    row->sm_efficiency_pct = share_cell(filled_ns(&usage->blocks, time) / (double)row->window_ns);
    row->occupancy_pct = share_cell(weighted_mean(usage->occupancy_pct) / 100);
    if (tensor_cores_can_be_guessed(ctx->worker))
        row->tensor_core_pct = percent_cell(usage->tensor_core_ns, usage->kernel_ns);
    if (device)
        describe_device(ctx, device, table, row);
    vec_free(ctx->heap, &usage->busy);
    load_free(ctx->heap, &usage->blocks);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct tensor_cores *cores = ctx->worker->trace.roles & ROLES_KERNELS ? context_tensor_cores(ctx) : NULL;
    if (!cores)
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    struct interval work = ctx->worker->trace.work_extent;
    struct ruler time = steps ? steps->windows : ruler_of(ctx->heap, (struct intervals){&work, 1, 1});
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct usage) usages = {0};
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        struct usage *usage = track->roles & ROLES_KERNELS
                                  ? map_item(&numbers, track->pid, &usages, (struct usage){.first_stream = track})
                                  : NULL;
        if (usage)
            add_stream(ctx, cores, &time, track, usage);
    }
    VEC_EACH (usage, &usages)
        add_row(ctx, &time, usage, table);
}

static const struct column columns[] = {GPU_SUMMARY_COLUMNS(COLUMN)};

const struct analysis gpu_summary_analysis = {
    .table = {"gpu_summary", "Utilization, SM efficiency, occupancy and use of tensor cores, by device.",
              "Each figure is finer than the one before it: one small kernel is enough to count as utilization. "
              "ROCm records neither blocks nor occupancy.",
              TABLE_COLUMNS(columns), .when_empty = "kernels: record with ProfilerActivity.CUDA"},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest,
};
