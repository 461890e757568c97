// A device's streams: their names, their devices, and why they were idle.
#pragma once

#include "analyze/context.h"
#include "model/worker.h"

// The name of a track of device events. That of its device is its pid.
struct bytes stream_name(const struct worker *worker, const struct track *track);
// Null if the trace does not describe it.
const struct device *stream_device(const struct worker *worker, const struct track *track);

// Whether `--from` or `--to` may have taken a part of the span, so that its size over its length is no rate.
static inline bool span_is_clipped(const struct worker_context *ctx, const struct span *span)
{
    return (ctx->settings.has_from && span->start_ns == ctx->worker->trace.work_extent.start_ns) ||
           (ctx->settings.has_to && span->end_ns == ctx->worker->trace.work_extent.end_ns);
}

// Why a device was idle before one of its events.
enum idle_cause {
    IDLE_HOST_WAIT,   // the event had not been launched when the gap began
    IDLE_KERNEL_WAIT, // the usual pause between events that were queued
    IDLE_OTHER,       // it waited for another stream, or its launch is not known
    IDLE_CAUSE_COUNT
};

enum { LONGEST_KERNEL_WAIT_NS = 30000 };

static inline enum idle_cause idle_cause_of(const struct worker *worker, int64_t gap_start_ns, const struct span *next)
{
    struct span_ref launch = worker_launch(worker, next);
    if (launch.index != NO_SPAN && worker_span(worker, launch)->start_ns > gap_start_ns)
        return IDLE_HOST_WAIT;
    return next->start_ns - gap_start_ns < LONGEST_KERNEL_WAIT_NS ? IDLE_KERNEL_WAIT : IDLE_OTHER;
}
