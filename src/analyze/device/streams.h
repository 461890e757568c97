// What the tables about streams, launches and copies share.
#pragma once

#include "analyze/context.h"
#include "analyze/load.h"
#include "frameworks/framework.h"

#define STREAM_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(stream, LABEL, KEY, "Its stream.")

#define NEEDS_LAUNCHES "device events and the calls that launched them: record with ProfilerActivity.CUDA"

// The name of a track of device events. That of its device is its pid.
struct bytes stream_name(const struct worker *worker, const struct track *track);
// Null if the trace does not describe it.
const struct device *stream_device(const struct worker *worker, const struct track *track);

// Settled. An item of 1 for each event of the track whose launch is known, from the launch's start to its own.
struct load stream_queue(struct worker_context *ctx, const struct track *track);

// A graph's one call launches many events, and each bears an equal share of the call's time.
struct call_share {
    int64_t event_count, taken_ns; // the events that have yet to take theirs, and what the others took
};

// By launch number. Null when the heap fails.
struct call_share *call_shares_create(struct worker_context *ctx);
// Call it once for each device event that has a launch. The shares of a call add up to its length.
int64_t call_shares_take(struct call_share *shares, const struct worker *worker, const struct span *call);

// From the end of a launch to the start of its event; 0 if the event was the earlier.
static inline int64_t launch_delay_ns(const struct span *launch, const struct span *event)
{
    return max_i64(0, event->start_ns - launch->end_ns);
}

// Whether `--from` or `--to` may have taken a part of the span, so that its size over its length is no rate.
static inline bool span_is_clipped(const struct worker_context *ctx, const struct span *span)
{
    return (ctx->settings.has_from && span->start_ns == ctx->worker->trace.work_extent.start_ns) ||
           (ctx->settings.has_to && span->end_ns == ctx->worker->trace.work_extent.end_ns);
}

// UNKNOWN if the trace does not say, or if the copy is clipped.
static inline int64_t copy_bytes(const struct worker_context *ctx, const struct span *copy)
{
    int64_t size_bytes = worker_attr_integer(ctx->worker, copy->attrs, ATTR_BYTES);
    return size_bytes < 0 || span_is_clipped(ctx, copy) ? UNKNOWN : size_bytes;
}

#define ROLES_COPIES (ROLES(ROLE_MEMCPY) | ROLES(ROLE_MEMSET))
#define COPY_KIND_COLUMN(X) \
    X(kind, TEXT, KEY, \
      "`HtoD` from host to device, `DtoH` back, `DtoD` within a device, `PtoP` between two, `HtoH`, `other`, or " \
      "`memset` for a fill.")

extern const char *const copy_kind_words[COPY_KINDS];
enum copy_kind copy_kind_of(const struct worker *worker, const struct span *copy);
