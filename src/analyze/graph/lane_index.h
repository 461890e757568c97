// An index by time over all the lanes of a kind, for a worker with too many to ask each at every turn of a walk.
// Private to this folder.
#pragma once

#include "analyze/graph/lanes.h"

// The start of a thread's piece, or the end of a stream's event.
struct turn {
    int64_t time_ns;
    uint32_t lane, span;
};

// By time, and then with the first lane last. Empty where lanes are few.
struct turns {
    struct turn *items;
    size_t count, capacity;
};

struct crowd {
    struct turns threads, streams;
    size_t *earliest; // by turn of the streams: of it and those after it, the one whose event starts first
};

// It lives on the lanes' heap. Returns false when that has failed.
bool crowd_init(struct crowd *crowd, const struct lanes *lanes);
void crowd_deinit(struct crowd *crowd, struct heap *heap);

// How many are at or before the instant.
size_t turns_until(const struct turns *turns, int64_t time_ns);
// The device event that ended last by `time_ns` or, with `running`, one that was running then. The index is NO_SPAN if
// there is none.
struct span_ref crowd_last_event(const struct crowd *crowd, const struct lanes *lanes, int64_t time_ns, bool running);
