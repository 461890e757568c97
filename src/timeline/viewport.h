// What a window of a board shows at some resolution. The cost follows the window's pixels, not its spans.
#pragma once

#include "timeline/layout.h"

struct viewport {
    struct interval window; // with both of its ends
    int64_t grain_ns;       // what is shorter is folded together with its neighbours; 0 folds nothing
};

// A span, or `count` short ones in a row, of which `index` is a long one.
struct piece {
    int64_t start_ns, end_ns;
    uint32_t index, count;
};

struct pieces {
    struct piece *items;
    size_t count, capacity;
};

// Each of these appends to its last argument.
void viewport_fold_lane(struct viewport viewport, const struct strip *strip, const struct lane *lane, struct heap *heap,
                        struct pieces *pieces);

// A counter has `value` from this instant on, and reached `peak` in the grain that starts here.
struct level {
    int64_t time_ns;
    double value, peak;
};

struct levels {
    struct level *items;
    size_t count, capacity;
};

void viewport_fold_counter(struct viewport viewport, const struct counter *counter, struct heap *heap,
                           struct levels *levels);
// The arrows that leave or reach a span that starts in the window; none if there are more than `most`.
void viewport_arrows(struct viewport viewport, const struct timeline_layout *layout, size_t most, struct heap *heap,
                     struct arrows *arrows);
