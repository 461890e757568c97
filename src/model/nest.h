// Which span lies in which, on a finished track. A span's parent is the last span before it that contains it.
#pragma once

#include "base/arith.h"
#include "model/trace.h"

// The index of each span's parent, or NO_SPAN. Null when the heap fails.
uint32_t *nest_parents(struct heap *heap, const struct track *track);

// The nesting index: skew-binary jump pointers. Each span has its parent and one farther ancestor, chosen so that a
// search among its ancestors takes a logarithmic number of steps.
struct jump_pointer {
    uint32_t parent, jump;
};

// By span. Null when the heap fails.
struct jump_pointer *nest_jump_pointers(struct heap *heap, const struct track *track);
// The innermost span that holds the instant, or that starts there and has no length; or NO_SPAN.
uint32_t nest_innermost_at(const struct track *track, const struct jump_pointer *jumps, int64_t time_ns);
// The index of the first span that starts at or after the instant.
size_t track_first_from(const struct track *track, int64_t time_ns);

// The time that a span's children cover between them, gathered as they come in order.
struct cover {
    int64_t until_ns, length_ns;
};

static inline struct cover cover_of(const struct span *parent) { return (struct cover){parent->start_ns, 0}; }

static inline void cover_add(struct cover *cover, const struct span *child)
{
    int64_t until_ns = max_i64(cover->until_ns, child->end_ns);
    cover->length_ns += until_ns - max_i64(cover->until_ns, child->start_ns);
    cover->until_ns = until_ns;
}
