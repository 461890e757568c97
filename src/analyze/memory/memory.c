#include "analyze/memory/memory.h"

#include "frameworks/pytorch/allocator.h"

struct level {
    uint32_t device;
    int64_t now_bytes, peak_bytes, reserved_bytes;
    bool stated; // the allocator gave its total
};

static void digest(struct worker_context *ctx, struct table *table)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct level) levels = {0};
    VEC_EACH (event, &ctx->worker->trace.memory) {
        if (event->refused)
            continue;
        struct level *level = map_item(&numbers, event->device, &levels,
                                       (struct level){.device = event->device, .reserved_bytes = UNKNOWN});
        if (!level)
            return;
        level->now_bytes = memory_level_after(event, level->now_bytes);
        level->peak_bytes = max_i64(level->peak_bytes, max_i64(level->now_bytes, event->peak_bytes));
        level->reserved_bytes = max_i64(level->reserved_bytes, event->reserved_bytes);
        level->stated |= event->allocated_bytes != UNKNOWN || event->peak_bytes > 0;
    }
    VEC_EACH (level, &levels) {
        struct memory_row *row = table_add(table);
        row->device = context_text(ctx, table, level->device);
        row->peak_bytes = level->peak_bytes;
        bool on_host = allocator_is_cpu(worker_text(ctx->worker, level->device));
        row->reserved_bytes = on_host ? UNKNOWN : level->reserved_bytes;
        row->absolute = level->stated && !on_host;
    }
}

static const struct column columns[] = {MEMORY_COLUMNS(COLUMN)};

const struct analysis memory_analysis = {
    .table = {"memory", "Peak memory by device.", TABLE_COLUMNS(columns), .largest_first = "peak_bytes",
              .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest,
};
