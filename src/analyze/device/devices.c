#include "analyze/device/devices.h"

#include "analyze/device/streams.h"

struct usage {
    VEC(const struct track *) streams;
    int64_t event_count;
    struct device_use use;
};

struct measuring {
    struct heap *heap;
    VEC(struct usage) usages;
};

static void measure_device(void *argument, size_t index)
{
    const struct measuring *m = argument;
    struct usage *usage = &m->usages.items[index];
    struct activity activity = {0};
    struct interval extent = {INT64_MAX, INT64_MIN};
    VEC_EACH (stream, &usage->streams) {
        VEC_EACH (event, &(*stream)->spans) {
            if (!span_is(event, ROLES_DEVICE))
                continue;
            usage->event_count++;
            extent =
                (struct interval){min_i64(extent.start_ns, event->start_ns), max_i64(extent.end_ns, event->end_ns)};
            intervals_add(m->heap, &activity.of[event->role], event->start_ns, event->end_ns);
        }
    }
    for (int role = 0; role < ROLE_COUNT; role++)
        intervals_settle(m->heap, &activity.of[role]);
    if (usage->event_count)
        usage->use = device_use_of(&activity, extent);
    for (int role = 0; role < ROLE_COUNT; role++)
        vec_free(m->heap, &activity.of[role]);
}

static void describe_device(struct worker_context *ctx, const struct track *stream, struct table *table,
                            struct devices_row *row)
{
    const struct device *device = stream_device(ctx->worker, stream);
    if (!device)
        return;
    row->name = context_text(ctx, table, device->name);
    row->memory_bytes = device->memory_bytes;
    row->peak_tflops = device->peak_tflops > 0 ? real_cell(device->peak_tflops) : UNKNOWN;
    row->peak_gbps = device->peak_gbps > 0 ? real_cell(device->peak_gbps) : UNKNOWN;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct measuring m = {.heap = ctx->heap};
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC_EACH (track, &worker->trace.tracks) {
        struct usage *usage =
            track->roles & ROLES_DEVICE ? map_item(&numbers, track->pid, &m.usages, (struct usage){0}) : NULL;
        if (usage && !vec_push(ctx->heap, &usage->streams, track))
            return;
    }
    parallel_for(ctx->pool, m.usages.count, measure_device, &m);
    VEC_EACH (usage, &m.usages) {
        struct devices_row *row = table_add(table);
        row->device = table_label(table, worker_text(worker, usage->streams.items[0]->pid));
        row->events = usage->event_count;
        memcpy((char *)row + offsetof(struct devices_row, span_ns), &usage->use, sizeof usage->use);
        describe_device(ctx, usage->streams.items[0], table, row);
    }
}

static const struct column columns[] = {DEVICES_COLUMNS(COLUMN)};

const struct analysis devices_analysis = {
    .table = {"devices", "How busy each device was: `gpu`, with a row for each device that did anything.",
              TABLE_COLUMNS(columns), .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest,
};
