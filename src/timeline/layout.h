// A worker laid out for drawing: strips of spans in lanes, counters and arrows, each indexed by time.
// It lives on the worker's heap and borrows the worker. Once built it is only read, by any number of threads.
#pragma once

#include "analyze/graph/path.h"
#include "timeline/packed_lane.h"

enum strip_kind {
    STRIP_SPANS,   // a thread or a stream
    STRIP_ASYNC,   // the spans of a process that lie outside any thread's time
    STRIP_MARKERS, // a track's instants, as spans without length
    STRIP_SAMPLES, // a thread's stack samples, as a span for as long as a frame stays on the stack
    STRIP_PATH,    // the critical path without its gaps. Each span has its segment's kind in place of a role
};

// Spans that would lie deeper are counted, and not drawn.
enum { MOST_LANES = 1024, NO_LANE = UINT16_MAX };

// A row of spans that do not overlap, in time order: indexes into their strip.
struct strip_lane {
    uint32_t *indexes;
    size_t count;
};

struct strip {
    enum strip_kind kind;
    uint32_t track;           // the worker's track that it goes with; of samples, the thread
    const struct span *spans; // in a track's order
    size_t count;
    uint16_t *lane_of; // by span
    VEC(struct strip_lane) lanes;
    size_t hidden_count;
    // The path has more pieces than the worker has spans, so it is packed. It has one lane, and no `spans`, `lane_of`
    // or `indexes`.
    const struct packed_lane *packed;
};

struct counter_point {
    int64_t time_ns;
    double value;
};

struct timeline_counter {
    const char *name;
    bool is_bytes;
    double least, most;
    VEC(struct counter_point) points; // in time order
};

// The `track` of each end is a strip. `time_ns` is the start of the end by which its list is sorted.
struct arrow {
    int64_t time_ns;
    struct span_ref from, to;
};

struct arrows {
    struct arrow *items;
    size_t count, capacity;
};

struct timeline_layout {
    const struct worker *worker;
    int64_t origin_ns;        // the worker's start, which is `workers.start_ns`
    struct interval extent;   // of all that it holds
    VEC(struct strip) strips; // the worker's tracks first, in their order
    VEC(struct timeline_counter) counters;
    struct arrows leaving, arriving;
    VEC(struct span_ref) calls; // where each of context_calls starts
    size_t span_count;
};

// What a reader must keep for a layout to be complete.
#define TIMELINE_LAYOUT_NEEDS (NEED_TIMELINE | NEED_SAMPLES | NEED_DEVICE_DETAILS)

// Check the worker's heap afterwards. Without `arrows` it is quicker to build.
void timeline_layout_init(struct timeline_layout *layout, struct worker_context *ctx, bool arrows);
// Likewise with arrows, as a new `struct timeline_layout` on the worker's heap. It suits a worker_request's `prepare`.
void *timeline_layout_create(struct worker_context *ctx);

// Of any strip.
struct span strip_span(const struct strip *strip, size_t index);

// Reads a lane of any strip, and is quickest for places that are near each other. Start as `{strip, lane}`.
struct lane_reader {
    const struct strip *strip;
    const struct strip_lane *lane;
    size_t block; // that is unpacked, from 1
    struct span spans[LANE_BLOCK_SPANS];
};

static inline uint32_t lane_index(const struct lane_reader *reader, size_t place)
{
    return reader->strip->packed ? (uint32_t)place : reader->lane->indexes[place];
}

static inline struct span lane_span(struct lane_reader *reader, size_t place)
{
    if (!reader->strip->packed)
        return reader->strip->spans[reader->lane->indexes[place]];
    if (reader->block != place / LANE_BLOCK_SPANS + 1) {
        packed_lane_unpack(reader->strip->packed, place / LANE_BLOCK_SPANS, reader->spans);
        reader->block = place / LANE_BLOCK_SPANS + 1;
    }
    return reader->spans[place % LANE_BLOCK_SPANS];
}

// The place of the first span that ends at or after the instant.
size_t lane_first_reaching(struct lane_reader *reader, int64_t time_ns);
// The index of the first span that starts at or after the instant. Not for the path.
size_t strip_first_from(const struct strip *strip, int64_t time_ns);
