// Copies what the readers recorded about each worker into rows.
#include "analyze/workers/workers.h"

#include "analyze/device/streams.h"
#include "analyze/spans/call_tree.h"
#include "base/text.h"

// ---- `workers`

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

static void digest_workers(struct worker_context *ctx, struct table *table)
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

static const struct column workers_columns[] = {WORKERS_COLUMNS(COLUMN)};

const struct analysis workers_analysis = {
    .table = {"workers", "The workers that were read. A worker is the trace of one process, such as a rank.",
              TABLE_COLUMNS(workers_columns), .when_empty = "a trace"},
    .digest = digest_workers,
};

// ---- `notices`

void notices_add_row(struct heap *heap, struct table *table, const struct notice *notice)
{
    const struct notice_type *type = &notice_types[notice->kind];
    struct notices_row *row = table_add(table);
    row->kind = table_intern_text(table, type->word);
    row->severity = table_intern_text(table, severity_word(type->severity));
    row->count = notice->count;
    row->first_offset = notice->first_offset;
    row->file = table_intern_text(table, notice->file);
    row->message = table_intern_text(table, notice_message(heap, notice));
}

static void digest_notices(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (notice, &ctx->worker->notices)
        notices_add_row(ctx->heap, table, notice);
    const struct call_tree *tree = context_call_tree(ctx);
    if (tree && tree->overlap_count)
        notices_add_row(ctx->heap, table,
                        &(struct notice){NOTICE_span_overlap, tree->overlap_count, UNKNOWN, ctx->worker->file, NULL});
}

static const struct column notices_columns[] = {NOTICES_COLUMNS(COLUMN)};

const struct analysis notices_analysis = {
    .table = {"notices", "Problems in the input: what was dropped, repaired or skipped while reading it.",
              TABLE_COLUMNS(notices_columns),
              .when_empty = "input that is damaged or unusual; no rows means that reading met no problem"},
    .needs = NEED_TIMELINE,
    .digest = digest_notices,
    .even_unread = true,
};
