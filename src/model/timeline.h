// What a trace shows besides spans: instants, counters, async spans and flow arrows. Readers keep them only for
// NEED_TIMELINE, and some arrows for NEED_FLOWS.
#pragma once

#include "base/bytes.h"
#include "base/vec.h"
#include "model/span.h"

enum mark_kind {
    MARK_INSTANT,
    MARK_COUNTER,
    MARK_ASYNC, // a span outside any thread's time
    MARK_ASYNC_STEP,
    // Readers add the rest, and finishing the worker turns them into async spans and flows.
    MARK_ASYNC_BEGIN,
    MARK_ASYNC_END,
    MARK_FLOW_START,
    MARK_FLOW_STEP,
    MARK_FLOW_FINISH,         // binds to the span around it
    MARK_FLOW_FINISH_AT_NEXT, // binds to the next span to start
};

struct mark {
    int64_t time_ns;
    union {
        double value;   // of a counter
        int64_t end_ns; // of MARK_ASYNC
    };
    int64_t id; // a number; or, negated, a string of the worker. Marks pair by it, their category and their name
    uint32_t track, name, category, attrs;
    uint32_t series; // of a counter: which of its values this is
    uint8_t kind;
    char scope; // of an instant: 't' for its thread, 'p' for its process, 'g' for all
};

// Whether it is an async span, or one end of it.
static inline bool mark_is_async(const struct mark *mark)
{
    return mark->kind == MARK_ASYNC || mark->kind == MARK_ASYNC_BEGIN || mark->kind == MARK_ASYNC_END;
}

// An arrow between two spans.
struct flow {
    struct span_ref from, to;
    uint32_t name, category;
    bool backward; // from a forward op to the op that computes its gradient
};

static inline bool is_backward_category(struct bytes category)
{
    return bytes_is(category, "fwdbwd") || bytes_is(category, "forward_backward");
}

struct timeline {
    VEC(struct mark) marks; // in time order, once finished
    VEC(struct flow) flows; // in order of `from`, then `to`
};
