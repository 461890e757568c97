#include "analyze/workers/workers.h"

#include "analyze/device/streams.h"
#include "base/text.h"

// A trace lists every device of its machine; a device's events have its id for their process.
static const struct device *device_in_use(const struct worker *worker)
{
    VEC_EACH (track, &worker->trace.tracks) {
        const struct device *device = track->roles & ROLES_DEVICE ? stream_device(worker, track) : NULL;
        if (device)
            return device;
    }
    return worker->trace.roles & ROLES_DEVICE ? worker->trace.devices.items : NULL;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct device *device = device_in_use(worker);
    struct workers_row *row = table_add(table);
    row->format = table_intern_text(table, worker->format);
    row->file = table_intern_text(table, worker->file);
    row->rank = worker->rank;
    row->world_size = worker->world_size;
    row->cycle = ctx->identity.cycle;
    row->host = table_intern_text(table, ctx->identity.host);
    row->device = device ? context_text(ctx, table, device->name) : UNKNOWN;
    row->device_bytes = device ? device->memory_bytes : UNKNOWN;
    row->events = worker->event_count;
    row->start_ns = context_time(ctx, worker->extent.start_ns);
    row->end_ns = context_time(ctx, worker->extent.end_ns);
    row->origin = 0;
}

static const struct column columns[] = {WORKERS_COLUMNS(COLUMN)};

const struct analysis workers_analysis = {
    .table = {"workers", "What was read: a row for each worker.", TABLE_COLUMNS(columns), .when_empty = "a trace"},
    .digest = digest,
};
