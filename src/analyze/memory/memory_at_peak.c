#include "analyze/memory/memory_at_peak.h"

#include "analyze/memory/lifetimes.h"
#include "frameworks/pytorch/allocator.h"

static void add_live(struct groups *groups, const struct memory_device *device, uint32_t path, int64_t size_bytes,
                     int64_t allocations)
{
    const struct worker_context *ctx = groups->ctx;
    uint32_t key[] = {device->name, path};
    bool is_new;
    struct memory_at_peak_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new) {
        row->device = context_text(ctx, groups->table, device->name);
        row->path = path_cell(path);
        row->peak_time_ns = context_time(ctx, ctx->worker->trace.memory.items[device->peak].time_ns);
    }
    cell_add(&row->live_bytes, size_bytes);
    cell_add(&row->allocations, allocations);
    row->share_pct = percent_cell(row->live_bytes, device->peak_bytes);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct allocations *allocations = context_allocations(ctx);
    int64_t *live_bytes = allocations ? HEAP_ARRAY(ctx->heap, int64_t, allocations->devices.count) : NULL;
    if (!live_bytes)
        return;
    struct event_paths paths = {groups_of(ctx, table), allocations};
    for (size_t i = 0; i < ctx->worker->trace.memory.count; i++) {
        const struct memory_event *event = &ctx->worker->trace.memory.items[i];
        const struct allocation *allocation = &allocations->of[i];
        const struct memory_device *device = &allocations->devices.items[allocation->device];
        if (!event_allocates(event) || event->address == UNKNOWN || device->peak == NO_EVENT || i > device->peak ||
            allocation->release <= device->peak)
            continue;
        add_live(&paths.groups, device, event_path(&paths, i), event->bytes, 1);
        accumulate(&live_bytes[allocation->device], event->bytes);
    }
    for (size_t i = 0; i < allocations->devices.count; i++) {
        const struct memory_device *device = &allocations->devices.items[i];
        if (device->has_addresses && device->peak_bytes > live_bytes[i])
            add_live(&paths.groups, device, table_path(table, 0, BYTES("(allocated earlier)")),
                     device->peak_bytes - live_bytes[i], UNKNOWN);
    }
}

static const struct column columns[] = {MEMORY_AT_PEAK_COLUMNS(COLUMN)};

const struct analysis memory_at_peak_analysis = {
    .table = {"memory_at_peak", "What was live at each device's peak, by the ops that allocated it.",
              "A device's rows add up to the highest level of `memory_curve`.", TABLE_COLUMNS(columns),
              .largest_first = "live_bytes",
              .when_empty = "memory events with addresses: " ALLOCATOR_HOW_TO_RECORD_ADDRESSES},
    .digest = digest,
};
