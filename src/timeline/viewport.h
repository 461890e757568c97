// What the page asks of a timeline layout: what a window shows at some resolution, totals by name, and a search.
#pragma once

#include "timeline/layout.h"

// ---- Drawing. The cost follows the window's pixels, not its spans.

struct viewport {
    struct interval window; // with both of its ends
    int64_t grain_ns;       // what is shorter is folded together with its neighbours; 0 folds nothing
};

// A span, or `count` short ones in a row, of which `index` is one of the longer.
struct lane_piece {
    int64_t start_ns, end_ns;
    uint32_t index, count;
    uint32_t name, role; // of the span at `index`
};

struct lane_pieces {
    struct lane_piece *items;
    size_t count, capacity;
};

// Each of these appends to its last argument.
void viewport_fold_lane(struct viewport viewport, const struct strip *strip, const struct strip_lane *lane,
                        struct heap *heap, struct lane_pieces *pieces);

// A counter has `value` from this instant on, and reached `peak` in the grain that starts here.
struct counter_level {
    int64_t time_ns;
    double value, peak;
};

struct counter_levels {
    struct counter_level *items;
    size_t count, capacity;
};

void viewport_fold_counter(struct viewport viewport, const struct timeline_counter *counter, struct heap *heap,
                           struct counter_levels *levels);
// The arrows that leave or reach a span that starts in the window; none if there are more than `most`.
void viewport_arrows(struct viewport viewport, const struct timeline_layout *layout, size_t most, struct heap *heap,
                     struct arrows *arrows);

// ---- Totals and search

struct window_total {
    uint32_t name;
    int64_t calls, total_ns;
};

struct window_totals {
    struct window_total *items;
    size_t count, capacity;
};

// By name, the spans, async spans and sampled frames that have time inside the window, and that time.
void timeline_layout_totals(const struct timeline_layout *layout, struct interval window, struct heap *heap,
                            struct window_totals *totals);

// Spans are searched in the order of their starts, and those that start together by strip and index.
struct search_place {
    int64_t time_ns, strip, index;
};

struct span_search {
    const char *text;         // a part of the name, in any ASCII case
    struct search_place from; // there need be no span there
    bool backwards;
};

struct span_match {
    struct span_ref ref; // the nearest after the place, or before it; its index is NO_SPAN for none
    size_t count;        // of all that match, wherever they are
    size_t ahead_count;  // of those on that side of the place
};

struct span_match timeline_layout_find(const struct timeline_layout *layout, struct span_search search,
                                       struct heap *heap);
// The span with just this name that has the most time in the window. Its index is NO_SPAN if there is none.
struct span_ref timeline_layout_longest(const struct timeline_layout *layout, struct bytes name,
                                        struct interval window);
