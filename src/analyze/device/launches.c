#include "analyze/device/launches.h"

#include "analyze/device/streams.h"
#include "analyze/operators/row_groups.h"

enum { SLOW_CALL_NS = 50000, LATE_START_NS = 100000 };

static void add_launch(struct groups *groups, const struct span *call, const struct span *event, int64_t call_ns)
{
    uint32_t key[] = {event->name, call->name};
    bool is_new;
    struct launches_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct launches_row){.name = context_text(groups->ctx, groups->table, event->name),
                                     .call = context_text(groups->ctx, groups->table, call->name)};
    int64_t delay_ns = launch_delay_ns(call, event);
    row->launches++;
    accumulate(&row->call_ns, call_ns);
    accumulate(&row->device_ns, span_length(event));
    accumulate(&row->delay_ns, delay_ns);
    row->max_delay_ns = max_i64(row->max_delay_ns, delay_ns);
    row->short_events += span_length(event) < call_ns;
    row->slow_calls += call_ns > SLOW_CALL_NS;
    row->late_starts += delay_ns > LATE_START_NS;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    struct groups groups = groups_of(ctx, table);
    struct call_share *shares = call_shares_create(ctx);
    EACH_SPAN (event, ctx->worker, shares ? ROLES_DEVICE : 0) {
        struct span_ref launch = worker_launch(ctx->worker, event);
        if (launch.index == NO_SPAN)
            continue;
        const struct span *call = worker_span(ctx->worker, launch);
        add_launch(&groups, call, event, call_shares_take(shares, ctx->worker, call));
    }
    heap_free(ctx->heap, shares);
}

static void derive(void *cells)
{
    struct launches_row *row = cells;
    row->mean_delay_ns = row->delay_ns / row->launches;
}

static const struct column columns[] = {LAUNCHES_COLUMNS(COLUMN)};

const struct analysis launches_analysis = {
    .table = {"launches", "The cost and the delay of launching, by device event.",
              "Many short events mean that launching costs more than the work. A long delay is mostly time in the "
              "queue, and so a sign that the host is ahead. A graph's events share its one call's time equally.",
              TABLE_COLUMNS(columns), .largest_first = "call_ns", .when_empty = NEEDS_LAUNCHES, .derive = derive},
    .digest = digest,
};
