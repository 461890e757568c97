// The table `idle`: why each stream of a device was idle, by what its next event waited for.
#include "analyze/analysis.h"
#include "analyze/graph/lanes.h"

#define IDLE_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(stream, LABEL, KEY, "The stream.") \
    X(span_ns, DURATION, SUM, "From the start of its first event to the end of its last.") \
    X(busy_ns, DURATION, SUM, "The part of `span_ns` in which an event ran.") \
    X(idle_ns, DURATION, SUM, "The rest of `span_ns`. The next three columns add up to it.") \
    X(host_wait_ns, DURATION, SUM, "Idle because the host had not yet launched the next event.") \
    X(kernel_wait_ns, DURATION, SUM, \
      "Other gaps under 30 µs: the usual pause between events that are already queued.") \
    X(other_ns, DURATION, SUM, "Other, longer gaps: a wait for another stream, or for work that is not in the trace.") \
    X(gaps, COUNT, SUM, "How many gaps there were.")

struct idle_row {
    IDLE_COLUMNS(ROW_FIELD)
};

static void add_stream(const struct lanes *lanes, const struct stream *stream, size_t *cursor, struct idle_row *row)
{
    const struct stream_event *events = lanes->events.items;
    for (uint32_t i = stream->first + 1; i < stream->end; i++) {
        int64_t gap_ns = events[i].start_ns - events[i - 1].end_ns;
        struct event_start start = event_start_of(lanes, i, cursor);
        if (!gap_ns)
            continue;
        row->gaps++;
        if (start.host_late && events[i].issued_ns > start.free_ns) {
            row->host_wait_ns += max_i64(gap_ns - start.gap_ns, 0);
            row->other_ns += min_i64(start.gap_ns, gap_ns);
        } else {
            *(gap_ns < LONGEST_KERNEL_WAIT_NS ? &row->kernel_wait_ns : &row->other_ns) += gap_ns;
        }
    }
    row->span_ns = events[stream->end - 1].end_ns - events[stream->first].start_ns;
    row->idle_ns = row->host_wait_ns + row->kernel_wait_ns + row->other_ns;
    row->busy_ns = row->span_ns - row->idle_ns;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct lanes *lanes = ctx->worker->trace.roles & ROLES_DEVICE ? context_lanes(ctx) : NULL;
    size_t cursor = 0;
    for (size_t i = 0; lanes && i < lanes->streams.count; i++) {
        const struct track *track = &ctx->worker->trace.tracks.items[lanes->streams.items[i].track];
        struct idle_row *row = table_add(table);
        *row = (struct idle_row){.device = table_label(table, worker_text(ctx->worker, track->pid)),
                                 .stream = table_label(table, worker_text(ctx->worker, track->tid))};
        add_stream(lanes, &lanes->streams.items[i], &cursor, row);
    }
}

static const struct column columns[] = {IDLE_COLUMNS(COLUMN)};

const struct analysis idle_analysis = {
    .table =
        {"idle", "Why each stream of a device was idle.",
         "The busiest stream comes first. Look at that one: side streams are expected to be idle most of the time.",
         TABLE_COLUMNS(columns), .largest_first = "busy_ns",
         .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest,
};
