#include "analyze/device/queue_curve.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    struct curve curve;
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        struct load queue = stream_queue(ctx, track);
        if (!queue.rises.count)
            continue;
        curve_of_load(&curve, ctx->worker->trace.work_extent, &queue);
        load_free(ctx->heap, &queue);
        for (size_t i = 0; i < curve.count; i++) {
            if (!curve_turns_at(&curve, i))
                continue;
            struct queue_curve_row *row = table_add(table);
            row->device = table_label(table, worker_text(ctx->worker, track->pid));
            row->stream = table_label(table, stream_name(ctx->worker, track));
            row->time_ns = context_time(ctx, curve_bucket_time(&curve, i).start_ns);
            row->max_length = (int64_t)curve.buckets[i].most;
            row->mean_length = real_cell(curve_mean(&curve, i));
        }
    }
}

static const struct column columns[] = {QUEUE_CURVE_COLUMNS(COLUMN)};

const struct analysis queue_curve_analysis = {
    .table = {"queue_curve", "The length of each stream's queue over time.", CURVE_DETAILS, TABLE_COLUMNS(columns),
              .when_empty = NEEDS_LAUNCHES},
    .digest = digest,
};
