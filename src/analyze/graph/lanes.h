// A worker's threads and streams as lanes: sequences without nesting, in which the critical path can be followed
// backwards in time. Private to this folder.
#pragma once

#include "analyze/context.h"

// From `start_ns` until the next piece, a thread's innermost op or call. There are two for most spans, so it is packed.
struct __attribute__((packed, aligned(4))) thread_piece {
    int64_t start_ns;
    uint32_t span; // NO_SPAN while it is idle
};

struct thread_lane {
    uint32_t track;
    VEC(struct thread_piece) pieces; // the first is idle from the beginning of time, and the last is idle too
    size_t guess;                    // where the last search ended
};

struct stream_event {
    int64_t start_ns;
    int64_t issued_ns; // when it was launched; never less than that of the event before
    uint32_t span;
};

struct stream_lane {
    uint32_t track;
    VEC(struct stream_event) events; // those that have a length
    size_t guess;                    // where the last search ended
};

struct lanes {
    const struct worker *worker;
    struct heap *heap;
    VEC(struct thread_lane) threads;
    VEC(struct stream_lane) streams;
    uint32_t *thread_of, *stream_of; // by track: an index in the above, or NO_SPAN
    uint32_t main_thread;            // the one with the step markers, or else the busiest; NO_SPAN if there is none
    struct map awaited;              // from a device event to the one of another stream that it had to wait for
};

// They live on the context's heap. Returns false when that has failed.
bool lanes_init(struct lanes *lanes, struct worker_context *ctx);
void lanes_deinit(struct lanes *lanes);

// The piece that holds the last instant before `time_ns`.
const struct thread_piece *thread_piece_before(struct thread_lane *thread, int64_t time_ns);
// The last event that starts before `time_ns`. The index is NO_SPAN if there is none.
struct span_ref stream_event_before(struct stream_lane *stream, int64_t time_ns);
// The index is NO_SPAN if it waited for none.
struct span_ref lanes_awaited(const struct lanes *lanes, struct span_ref event);

// ---- The index

// The start of a thread's piece, or the end of a stream's event.
struct lane_entry {
    int64_t time_ns;
    uint32_t lane, span;
};

// By time, and then with the first lane last. Empty where lanes are few.
struct lane_entries {
    struct lane_entry *items;
    size_t count, capacity;
};

// An index by time over all the lanes of a kind, for a worker with too many to search each at every move of a walk.
struct lane_index {
    struct lane_entries threads, streams;
    size_t *earliest; // by entry of the streams: of it and those after it, the one whose event starts first
};

// It lives on the lanes' heap. Returns false when that has failed.
bool lane_index_init(struct lane_index *index, const struct lanes *lanes);
void lane_index_deinit(struct lane_index *index, struct heap *heap);

// How many are at or before the instant.
size_t lane_entries_until(const struct lane_entries *entries, int64_t time_ns);
// The device event that ended last by `time_ns` or, with `running`, one that was running then. The index is NO_SPAN if
// there is none.
struct span_ref lane_index_last_event(const struct lane_index *index, const struct lanes *lanes, int64_t time_ns,
                                      bool running);
