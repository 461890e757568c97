// Questions about the spans that a board draws.
#pragma once

#include "timeline/layout.h"

struct name_total {
    uint32_t name;
    int64_t calls, total_ns;
};

struct name_totals {
    struct name_total *items;
    size_t count, capacity;
};

// By name, the spans of threads and streams that have time inside the window, and that time.
void timeline_layout_totals(const struct timeline_layout *layout, struct interval window, struct heap *heap,
                            struct name_totals *totals);

struct span_search {
    const char *text; // a part of the name, in any ASCII case
    int64_t time_ns;
    bool backwards;
};

struct span_match {
    struct span_ref ref; // the nearest that starts after the instant, or before it; its index is NO_SPAN for none
    size_t count;        // of all that match, wherever they are
};

struct span_match timeline_layout_find(const struct timeline_layout *layout, struct span_search search,
                                       struct heap *heap);
