// Looks up what a track's pid and tid stand for, and gives the table `idle` from the gaps between a stream's events.
#include "analyze/device/streams.h"

#include "analyze/analysis.h"
#include "base/text.h"

struct bytes stream_name(const struct worker *worker, const struct track *track)
{
    struct bytes name = worker_text(worker, track->tid);
    return bytes_starts(name, "stream ") ? bytes_after(name, strlen("stream ")) : name;
}

const struct device *stream_device(const struct worker *worker, const struct track *track)
{
    int64_t id;
    uint64_t number =
        text_to_integer(worker_text(worker, track->pid), &id) ? map_get(&worker->trace.devices_by_id, (uint64_t)id) : 0;
    return number ? &worker->trace.devices.items[number - 1] : NULL;
}

// ---- `idle`: why each stream of a device was idle

#define IDLE_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(stream, LABEL, KEY, "The stream.") \
    X(span_ns, DURATION, SUM, "From the start of its first event to the end of its last.") \
    X(busy_ns, DURATION, SUM, "The part in which one ran.") \
    X(idle_ns, DURATION, SUM, "The rest, which the next three add up to.") \
    X(host_wait_ns, DURATION, SUM, "Gaps that began before the next event was launched: the host was behind.") \
    X(kernel_wait_ns, DURATION, SUM, "Else gaps under 30 us: the pause between events that were queued.") \
    X(other_ns, DURATION, SUM, "Longer gaps: a wait for another stream, or a launch that the trace lacks.") \
    X(gaps, COUNT, SUM, "How many gaps there were.")

struct idle_row {
    IDLE_COLUMNS(ROW_FIELD)
};

static void add_stream(struct worker_context *ctx, struct table *table, const struct track *track)
{
    int64_t causes_ns[IDLE_CAUSE_COUNT] = {0}, gaps = 0, first_ns = UNKNOWN, until_ns = UNKNOWN;
    VEC_EACH (event, &track->spans) {
        if (!span_is(event, ROLES_DEVICE))
            continue;
        if (first_ns == UNKNOWN) {
            first_ns = event->start_ns;
        } else if (event->start_ns > until_ns) {
            causes_ns[idle_cause_of(ctx->worker, until_ns, event)] += event->start_ns - until_ns;
            gaps++;
        }
        until_ns = max_i64(until_ns, event->end_ns);
    }
    struct idle_row *row = table_add(table);
    row->device = table_label(table, worker_text(ctx->worker, track->pid));
    row->stream = table_label(table, worker_text(ctx->worker, track->tid));
    row->span_ns = until_ns - first_ns;
    row->host_wait_ns = causes_ns[IDLE_HOST_WAIT];
    row->kernel_wait_ns = causes_ns[IDLE_KERNEL_WAIT];
    row->other_ns = causes_ns[IDLE_OTHER];
    row->idle_ns = row->host_wait_ns + row->kernel_wait_ns + row->other_ns;
    row->busy_ns = row->span_ns - row->idle_ns;
    row->gaps = gaps;
}

static void digest_idle(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (track, &ctx->worker->trace.tracks)
        if (track->roles & ROLES_DEVICE)
            add_stream(ctx, table, track);
}

static const struct column idle_columns[] = {IDLE_COLUMNS(COLUMN)};

const struct analysis idle_analysis = {
    .table = {"idle", "Why each stream of a device was idle.",
              "The busiest stream comes first. It is the one to read: a side stream is idle by design.",
              TABLE_COLUMNS(idle_columns), .largest_first = "busy_ns",
              .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest_idle,
};
