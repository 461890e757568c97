#include "analyze/memory/allocations.h"

#include "analyze/memory/lifetimes.h"
#include "frameworks/pytorch/allocator.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct memory_event *events = ctx->worker->trace.memory.items;
    struct event_paths paths = {groups_of(ctx, table), context_allocations(ctx)};
    for (size_t i = 0; paths.allocations && i < ctx->worker->trace.memory.count; i++) {
        if (!event_allocates(&events[i]))
            continue;
        size_t release = paths.allocations->of[i].release;
        struct allocations_row *row = table_add(table);
        row->id = (int64_t)table->row_count;
        row->device = context_text(ctx, table, events[i].device);
        row->path = path_cell(event_path(&paths, i));
        row->size_bytes = events[i].bytes;
        row->time_ns = context_time(ctx, events[i].time_ns);
        row->lifetime_ns = release == NO_EVENT ? UNKNOWN : events[release].time_ns - events[i].time_ns;
    }
}

static const struct column columns[] = {ALLOCATIONS_COLUMNS(COLUMN)};

const struct analysis allocations_analysis = {
    .table = {"allocations", "Each allocation, with its ops and its lifetime.", TABLE_COLUMNS(columns),
              .largest_first = "size_bytes", .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest,
    .per_event = true,
};
