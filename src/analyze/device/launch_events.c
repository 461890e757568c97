#include "analyze/device/launch_events.h"

#include "analyze/operators/op_rows.h"

// `cells` has, by string, the cell that it was given, or 0. Kernels' names are too long to hash for every row.
static int64_t name_cell(const struct worker_context *ctx, struct table *table, int64_t *cells, uint32_t name)
{
    return cells[name] ? cells[name] : (cells[name] = context_text(ctx, table, name));
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct op_tree *tree = worker->trace.roles & ROLES_DEVICE ? context_op_tree(ctx) : NULL;
    int64_t *cells = tree ? HEAP_ARRAY(ctx->heap, int64_t, strpool_size(&worker->strings)) : NULL;
    struct call_share *shares = cells ? call_shares_create(ctx) : NULL;
    EACH_SPAN (event, worker, shares ? ROLES_DEVICE : 0) {
        struct span_ref launch = worker_launch(worker, event);
        if (launch.index == NO_SPAN)
            continue;
        const struct span *call = worker_span(worker, launch);
        struct launch_events_row *row = table_add(table);
        row->id = (int64_t)table->row_count;
        row->name = name_cell(ctx, table, cells, event->name);
        row->op = name_cell(ctx, table, cells, launching_op_name(worker, tree, event));
        row->time_ns = context_time(ctx, call->start_ns);
        row->call_ns = call_shares_take(shares, worker, call);
        row->delay_ns = launch_delay_ns(call, event);
        row->device_ns = span_length(event);
        row->device = table_label(table, worker_text(worker, event_track->pid));
        row->stream = table_label(table, stream_name(worker, event_track));
    }
    heap_free(ctx->heap, cells);
    heap_free(ctx->heap, shares);
}

static const struct column columns[] = {LAUNCH_EVENTS_COLUMNS(COLUMN)};

const struct analysis launch_events_analysis = {
    .table = {"launch_events", "Each device event with its launch: the rows that `launches` sums.",
              TABLE_COLUMNS(columns), .when_empty = NEEDS_LAUNCHES},
    .digest = digest,
    .per_event = true,
};
