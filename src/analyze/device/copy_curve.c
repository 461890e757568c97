#include "analyze/device/copy_curve.h"

static void add_rows(const struct worker_context *ctx, enum copy_kind kind, const struct load *load,
                     struct table *table)
{
    struct curve curve;
    curve_of_load(&curve, ctx->worker->trace.work_extent, load);
    for (size_t i = 0; i < curve.count; i++) {
        if (!curve_turns_at(&curve, i))
            continue;
        struct copy_curve_row *row = table_add(table);
        row->kind = table_intern_text(table, copy_kind_words[kind]);
        row->time_ns = context_time(ctx, curve_bucket_time(&curve, i).start_ns);
        row->max_gbps = real_cell(curve.buckets[i].most);
        row->mean_gbps = real_cell(curve_mean(&curve, i));
    }
}

static void digest(struct worker_context *ctx, struct table *table)
{
    struct load loads[COPY_KINDS] = {0};
    EACH_SPAN (copy, ctx->worker, ROLES_COPIES) {
        int64_t size_bytes = copy_bytes(ctx, copy);
        if (size_bytes != UNKNOWN && span_length(copy))
            load_add(ctx->heap, &loads[copy_kind_of(ctx->worker, copy)], copy->start_ns, copy->end_ns,
                     (double)size_bytes / (double)span_length(copy));
    }
    for (enum copy_kind kind = 0; kind < COPY_KINDS; kind++) {
        load_settle(ctx->heap, &loads[kind]);
        if (loads[kind].rises.count)
            add_rows(ctx, kind, &loads[kind], table);
        load_free(ctx->heap, &loads[kind]);
    }
}

static const struct column columns[] = {COPY_CURVE_COLUMNS(COLUMN)};

const struct analysis copy_curve_analysis = {
    .table = {"copy_curve", "The bandwidth of copies and fills over time.", CURVE_DETAILS, TABLE_COLUMNS(columns),
              .when_empty = "copies that state their size: record with ProfilerActivity.CUDA"},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest,
};
