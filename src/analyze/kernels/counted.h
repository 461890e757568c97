// The time that device events spend in the counted steps, for events that come in order of their starts.
#pragma once

#include "analyze/steps/step_shares.h"

// The counted steps; or, of a worker that has no steps at all, one that is all of its work. Null for a stub,
// and when the heap fails.
const struct counted_steps *context_steps_or_all(struct worker_context *ctx);

// Start as `{steps}` for each track.
struct step_cursor {
    const struct counted_steps *steps;
    size_t window;
};

// As counted_time, without a search for the many events that lie within the same window as the one before.
static inline int64_t step_cursor_time(struct step_cursor *cursor, const struct span *event)
{
    const struct intervals *windows = &cursor->steps->windows.set;
    if (cursor->window < windows->count && windows->items[cursor->window].end_ns <= event->start_ns)
        cursor->window = intervals_find(windows, event->start_ns);
    if (cursor->window >= windows->count || event->end_ns <= windows->items[cursor->window].start_ns)
        return 0;
    struct interval window = windows->items[cursor->window];
    return window.start_ns <= event->start_ns && event->end_ns <= window.end_ns ? span_length(event)
                                                                                : counted_time(cursor->steps, event);
}
