#include "analyze/device/gpu.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct activity *activity = ctx->worker->trace.roles & ROLES_DEVICE ? context_activity(ctx) : NULL;
    if (!activity)
        return;
    struct interval extent = {INT64_MAX, INT64_MIN};
    EACH_SPAN (event, ctx->worker, ROLES_DEVICE)
        extent = (struct interval){min_i64(extent.start_ns, event->start_ns), max_i64(extent.end_ns, event->end_ns)};
    struct device_use use = device_use_of(activity, extent);
    memcpy((char *)table_add(table) + offsetof(struct gpu_row, span_ns), &use, sizeof use);
}

static const struct column columns[] = {GPU_COLUMNS(COLUMN)};

const struct analysis gpu_analysis = {
    .table = {"gpu", "How busy each worker's devices were, all streams together.", TABLE_COLUMNS(columns),
              .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest,
};
