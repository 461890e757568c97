// The events of one piece of a line, decoded on any thread and later added to the worker. Private to this folder.
//
// Events repeat: few differ in more than their times and their correlation. So decoding only gives each a number for
// its *shape*, and what a shape means is worked out once. An event with no fact among its own stats has the index of
// its type. For the others the lane interns the type's index and those stats, and keeps them from piece to piece.
#pragma once

#include "read/xla/plane.h"

struct lane_span {
    int64_t start_ns, end_ns, correlation;
    uint32_t shape;
    uint32_t arguments; // a place in the draft, plus 1; 0 for none
};

// An interned shape is this, and then an XEvent with nothing but stats.
struct shape_head {
    uint32_t type, has_correlation;
};

// What a shape means on one kind of line, within one module.
struct shape_meaning {
    struct xla_meaning meaning;
    uint32_t name, module;
    uint32_t allocator;
    uint8_t line;
    bool known;
};

struct lane_tally {
    int64_t count, first_offset;
};

struct lane {
    struct heap heap;
    const struct plane *plane;
    unsigned needs;
    struct strpool shapes;
    VEC(struct shape_meaning) meanings;
    struct buffer input, key, text;
    VEC(struct xstat) stats;
    VEC(uint32_t) stat_places;

    // Emptied for each piece.
    const struct piece *piece;
    VEC(struct lane_span) spans;
    VEC(struct memory_event) memory; // `device` is a shape
    VEC(struct mark) arrows;         // `name` is the type of the producer or consumer
    struct args_store_draft arguments;
    struct lane_tally negative, malformed;
    int64_t event_count;
    struct xspace_fault fault;
};

// ---- decode.c. A lane belongs to one thread at a time, and must not move.

void lane_init(struct lane *lane, const struct plane *plane, unsigned needs, struct account *account);
void lane_deinit(struct lane *lane);
void lane_decode(struct lane *lane, const struct source *source, const struct piece *piece);

// ---- arguments.c

// Adds all the stats of a valid event and of its type to the draft, as JSON. Returns the place plus 1, or 0.
uint32_t lane_add_arguments(struct lane *lane, const struct event_type *type, struct bytes event);

// ---- events.c

struct plane_reading {
    struct xla_builder *builder;
    struct plane *plane;
    const struct source *source;
    struct thread_pool *pool;
    uint32_t multiprocessors; // of the plane's device, or 0
    size_t *span_count;       // of the worker
    struct xspace_fault *fault;
};

// Adds the events of the plane, whose lines have their tracks. After a fault some of them may have been added.
void plane_add_events(const struct plane_reading *reading);
