// One side of a comparison: the figures of all its workers, folded as they arrive.
#pragma once

#include "pipeline/pipeline.h"

// The ways to compare, in the order of preference.
enum diff_kind { DIFF_OPERATORS, DIFF_SPANS, DIFF_REGIONS, DIFF_FUNCTIONS, DIFF_KINDS };

struct figure {
    double value; // ns, or a weight
    double error; // its standard error; NaN if there is none
    double calls; // NaN if they are not counted
};

struct side_entry {
    const char *table;             // null for the whole
    struct bytes name;             // as it was first met
    struct bytes shape;            // may be empty
    struct figure figure, pending; // of the worker that counts; and of the one in hand
    int64_t steps;
    size_t worker_count, pending_for;
    bool waiting;
};

struct side_figures {
    struct strpool keys; // of the table and the name without versions. An entry's index is its key's id less 1
    VEC(struct side_entry) entries;
    size_t worker_count;
};

// It lives on its heap.
struct diff_side {
    struct heap *heap;
    struct side_figures figures[DIFF_KINDS][2]; // totals, and means for a step
    const char *unit;                           // of its samples, or null
    bool mixed_units;
    struct buffer key;
    VEC(size_t) touched;
};

void diff_side_init(struct diff_side *side, struct heap *heap);
// What to ask of the pipeline, and the listener that takes its results. Without `all_spans`, workers that have
// operators give no spans, which is quicker, and enough unless diff_needs_spans.
const struct request *diff_side_requests(bool all_spans, size_t *count);
struct listener diff_side_listener(struct diff_side *side);
