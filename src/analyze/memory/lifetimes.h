// Each memory event's op, each allocation's release, and each device's peak.
#pragma once

#include "analyze/operators/row_groups.h"

#define NO_EVENT SIZE_MAX

struct allocation {
    size_t release;  // the next release of an allocation's address, or NO_EVENT
    uint32_t op;     // the innermost op on the event's track that holds its time, or NO_SPAN
    uint32_t device; // in `devices`
};

struct memory_device {
    uint32_t name;
    bool has_addresses;
    size_t peak; // the first event after which the level is highest; NO_EVENT if it never passes 0
    int64_t level_bytes, peak_bytes;
    struct map live; // while it is built: by address, the allocation's index plus 1
};

struct allocations {
    struct allocation *of; // by the worker's memory event
    VEC(struct memory_device) devices;
};

// Null, too, for a worker without memory events.
const struct allocations *context_allocations(struct worker_context *ctx);

static inline bool event_allocates(const struct memory_event *event) { return !event->refused && event->bytes > 0; }

// The paths of the ops that made memory events, in one table. Start as `{groups_of(study, table), allocations}`.
struct event_paths {
    struct groups groups;
    const struct allocations *allocations;
    uint32_t **by_track;
};

// 0 for an event outside any op, and when the heap fails.
uint32_t event_path(struct event_paths *paths, size_t event);
