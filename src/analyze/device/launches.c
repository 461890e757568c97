// The tables about the way from a call on the host to its event on a device: `launches`, `launch_events`, `queues` and
// `queue_curve`.
#include "analyze/analysis.h"
#include "analyze/curve.h"
#include "analyze/device/streams.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"

#define STREAM_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(stream, LABEL, KEY, "Its stream.")

#define NEEDS_LAUNCHES "device events and the calls that launched them: record with ProfilerActivity.CUDA"

// A graph's one call launches many events, and each bears an equal share of the call's time.
struct call_share {
    int64_t event_count, taken_ns; // the events that have yet to take theirs, and what the others took
};

// By launch number. Null when the heap fails.
static struct call_share *call_shares_create(struct worker_context *ctx)
{
    const struct worker *worker = ctx->worker;
    struct call_share *shares = HEAP_ARRAY(ctx->heap, struct call_share, worker->trace.links.call_count);
    EACH_SPAN (event, worker, shares ? ROLES_DEVICE : 0) {
        uint32_t launch = links_launch(&worker->trace.links, event->link);
        if (launch != NO_SPAN)
            shares[launch].event_count++;
    }
    return shares;
}

// Call it once for each device event that has a launch. The shares of a call add up to its length.
static int64_t call_shares_take(struct call_share *shares, const struct worker *worker, const struct span *call)
{
    struct call_share *share = &shares[links_launch(&worker->trace.links, call->link)];
    int64_t share_ns = (span_length(call) - share->taken_ns) / share->event_count--;
    share->taken_ns += share_ns;
    return share_ns;
}

// From the end of a launch to the start of its event; 0 if the event was the earlier.
static int64_t launch_delay_ns(const struct span *launch, const struct span *event)
{
    return max_i64(0, event->start_ns - launch->end_ns);
}

#define LAUNCHES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel, copy or fill.") \
    X(call, TEXT, KEY, "The call that launched it.") \
    X(launches, COUNT, SUM, "How often it was launched by this call.") \
    X(call_ns, DURATION, SUM, "The total host time of the launch calls.") \
    X(device_ns, DURATION, SUM, "The total device time of the launched events.") \
    X(short_events, COUNT, SUM, "How many events took less time than their launch call.") \
    X(slow_calls, COUNT, SUM, "How many events had a launch call of over 50 µs.") \
    X(late_starts, COUNT, SUM, "How many events started over 100 µs after their launch call ended.") \
    X(mean_delay_ns, DURATION, DERIVED, \
      "The mean time from the end of the launch call to the start of the event. A negative delay counts as 0.") \
    X(max_delay_ns, DURATION, MAX, "The longest launch delay.") \
    X(delay_ns, DURATION, SUM, "The sum of the launch delays.")

struct launches_row {
    LAUNCHES_COLUMNS(ROW_FIELD)
};

enum { SLOW_CALL_NS = 50000, LATE_START_NS = 100000 };

static void add_launch(struct row_groups *groups, const struct span *call, const struct span *event, int64_t call_ns)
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

static void digest_launches(struct worker_context *ctx, struct table *table)
{
    struct row_groups groups = groups_of(ctx, table);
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

static void derive_launches(void *cells)
{
    struct launches_row *row = cells;
    row->mean_delay_ns = row->delay_ns / row->launches;
}

static const struct column launches_columns[] = {LAUNCHES_COLUMNS(COLUMN)};

const struct analysis launches_analysis = {
    .table = {"launches", "Launch overhead and launch delay, by kernel, copy or fill.",
              "Many `short_events` mean that launching costs more than the work itself. A long delay is mostly time in "
              "the stream's queue, so it shows that the host is ahead of the device. The time of a graph launch is "
              "divided equally among the graph's events.",
              TABLE_COLUMNS(launches_columns), .largest_first = "call_ns", .when_empty = NEEDS_LAUNCHES,
              .derive = derive_launches},
    .digest = digest_launches,
};

// ---- `launch_events`: each device event with its launch

#define LAUNCH_EVENTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name.") \
    X(id, NUMBER, KEY, "Its place among the worker's launched events, by stream and then in time, from 1.") \
    X(name, TEXT, KEY, "The kernel, copy or fill.") \
    X(op, TEXT, KEY, "The innermost op around its launch.") \
    X(time_ns, TIME, MIN, "When the launching call started.") \
    X(call_ns, DURATION, SUM, "The duration of the launch call. For a graph launch, this event's equal share of it.") \
    X(delay_ns, DURATION, SUM, \
      "The time from the end of the launch call to the start of the event, or 0 if that is negative.") \
    X(device_ns, DURATION, SUM, "The duration of the event.") \
    STREAM_COLUMNS(X)

struct launch_events_row {
    LAUNCH_EVENTS_COLUMNS(ROW_FIELD)
};

// `cells` has, by string, the cell that it was given, or 0. Kernels' names are too long to hash for every row.
static int64_t name_cell(const struct worker_context *ctx, struct table *table, int64_t *cells, uint32_t name)
{
    return cells[name] ? cells[name] : (cells[name] = context_text(ctx, table, name));
}

static void digest_launch_events(struct worker_context *ctx, struct table *table)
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

static const struct column launch_events_columns[] = {LAUNCH_EVENTS_COLUMNS(COLUMN)};

const struct analysis launch_events_analysis = {
    .table = {"launch_events", "Each device event with its launch: the rows that `launches` sums.",
              TABLE_COLUMNS(launch_events_columns), .when_empty = NEEDS_LAUNCHES},
    .digest = digest_launch_events,
    .per_event = true,
};

// ---- `queues`: how many launched events waited on each stream

#define QUEUES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    STREAM_COLUMNS(X) \
    X(launches, COUNT, SUM, "How many of the stream's events have their launch in the trace.") \
    X(max_length, COUNT, MAX, "The most events that waited at once.") \
    X(mean_length, REAL, MEAN, "The mean number of waiting events over `window_ns`.") \
    X(empty_ns, DURATION, MEAN, "The time in which the queue was empty.") \
    X(full_ns, DURATION, MEAN, "The time in which 1,024 or more events waited, so that a launch blocks the host.") \
    X(window_ns, DURATION, MEAN, "From the first launch to the start of the last event.")

struct queues_row {
    QUEUES_COLUMNS(ROW_FIELD)
};

enum { FULL_LENGTH = 1024 };

// The settled load of the track's queue: each event whose launch is known counts 1, from the launch's start to its own.
static struct load stream_queue(struct worker_context *ctx, const struct track *track)
{
    struct load queue = {0};
    if (!(track->roles & ROLES_DEVICE))
        return queue;
    VEC_EACH (event, &track->spans) {
        if (!span_is(event, ROLES_DEVICE))
            continue;
        struct span_ref launch = worker_launch(ctx->worker, event);
        if (launch.index != NO_SPAN)
            load_add(ctx->heap, &queue, worker_span(ctx->worker, launch)->start_ns, event->start_ns, 1);
    }
    load_settle(ctx->heap, &queue);
    return queue;
}

static void measure_queue(const struct load *queue, struct queues_row *row)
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

static void digest_queues(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        struct load queue = stream_queue(ctx, track);
        if (!queue.rises.count)
            continue;
        struct queues_row *row = table_add(table);
        *row = (struct queues_row){.device = table_label(table, worker_text(ctx->worker, track->pid)),
                                   .stream = table_label(table, stream_name(ctx->worker, track)),
                                   .launches = (int64_t)queue.rises.count};
        measure_queue(&queue, row);
        load_free(ctx->heap, &queue);
    }
}

static const struct column queues_columns[] = {QUEUES_COLUMNS(COLUMN)};

const struct analysis queues_analysis = {
    .table = {"queues", "How many launched events waited on each stream.",
              "An event waits from the start of its launch to its own start. A mean near 0 on the main stream says "
              "that the host cannot keep the device busy.",
              TABLE_COLUMNS(queues_columns), .largest_first = "launches", .when_empty = NEEDS_LAUNCHES},
    .digest = digest_queues,
};

// ---- `queue_curve`: the length of each stream's queue over time

#define QUEUE_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    STREAM_COLUMNS(X) \
    BUCKET_COLUMN(X) \
    X(max_length, COUNT, MAX, "The most events that waited at once in the bucket.") \
    X(mean_length, REAL, MEAN, "The mean number of waiting events in the bucket.")

struct queue_curve_row {
    QUEUE_CURVE_COLUMNS(ROW_FIELD)
};

static void digest_queue_curve(struct worker_context *ctx, struct table *table)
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

static const struct column queue_curve_columns[] = {QUEUE_CURVE_COLUMNS(COLUMN)};

const struct analysis queue_curve_analysis = {
    .table = {"queue_curve", "The length of each stream's queue over time.", CURVE_DETAILS,
              TABLE_COLUMNS(queue_curve_columns), .when_empty = NEEDS_LAUNCHES},
    .digest = digest_queue_curve,
};
