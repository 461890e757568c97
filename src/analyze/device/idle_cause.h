// Why a device was idle before one of its events.
#pragma once

#include "model/worker.h"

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
