// The events of one piece of a line, decoded on any thread and later added to the worker. Private to this folder.
//
// Events repeat: few differ in more than their times and their correlation. So decoding only gives each a number for
// its *shape*, and what a shape means is worked out once. An event with no fact among its own stats has the index of
// its type. For the others the decoder interns the type's index and those stats, and keeps them from piece to piece.
#pragma once

#include "read/xla/plane.h"

struct decoded_span {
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

// Events that were left out.
struct dropped_events {
    int64_t count, first_offset;
};

struct piece_decoder {
    struct heap heap;
    const struct xplane *plane;
    unsigned needs;
    struct strpool shapes;
    VEC(struct shape_meaning) meanings;
    struct buffer input, key, text;
    VEC(struct xstat) stats;
    VEC(uint32_t) stat_places;

    // Emptied for each piece.
    const struct xline_piece *piece;
    VEC(struct decoded_span) spans;
    VEC(struct memory_event) memory; // `device` is a shape
    VEC(struct mark) arrows;         // `name` is the type of the producer or consumer
    struct args_store_draft arguments;
    struct dropped_events negative, malformed;
    int64_t event_count;
    struct xspace_fault fault;
};

// A decoder belongs to one thread at a time, and must not move.
void piece_decoder_init(struct piece_decoder *decoder, const struct xplane *plane, unsigned needs,
                        struct account *account);
void piece_decoder_deinit(struct piece_decoder *decoder);
void piece_decode(struct piece_decoder *decoder, const struct source *source, const struct xline_piece *piece);
