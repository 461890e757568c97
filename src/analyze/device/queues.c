#include "analyze/device/queues.h"

enum { FULL_LENGTH = 1024 };

static void measure(const struct load *queue, struct queues_row *row)
{
    double area = 0;
    for (struct stretch stretch = {0}; load_next(queue, &stretch);) {
        int64_t length_ns = interval_length(stretch.time);
        area += stretch.level * (double)length_ns;
        row->max_length = max_i64(row->max_length, (int64_t)stretch.level);
        row->empty_ns += stretch.level == 0 ? length_ns : 0;
        row->full_ns += stretch.level >= FULL_LENGTH ? length_ns : 0;
        row->window_ns += length_ns;
    }
    row->mean_length = real_cell(area / (double)row->window_ns);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        struct load queue = stream_queue(ctx, track);
        if (!queue.rises.count)
            continue;
        struct queues_row *row = table_add(table);
        *row = (struct queues_row){.device = table_label(table, worker_text(ctx->worker, track->pid)),
                                   .stream = table_label(table, stream_name(ctx->worker, track)),
                                   .launches = (int64_t)queue.rises.count};
        measure(&queue, row);
        load_free(ctx->heap, &queue);
    }
}

static const struct column columns[] = {QUEUES_COLUMNS(COLUMN)};

const struct analysis queues_analysis = {
    .table = {"queues", "How many launched events waited on each stream.",
              "An event waits from the start of its launch to its own start. A mean near 0 on the main stream says "
              "that the host cannot keep the device busy.",
              TABLE_COLUMNS(columns), .largest_first = "launches", .when_empty = NEEDS_LAUNCHES},
    .digest = digest,
};
