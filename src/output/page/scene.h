// A timeline, as the page reads it. Times count from the layout's origin. web/src/data/scene.ts decodes these.
#pragma once

#include "output/page/pack.h"
#include "timeline/viewport.h"

// Its strips and counters, without their contents, and the lane of each call to other workers.
void pack_layout(struct pack *pack, const struct timeline_layout *layout);

struct scene {
    struct viewport viewport;
    size_t first_strip, strip_count; // the count may pass the last
    size_t most_arrows;
    size_t most_pieces; // lanes past this many are left empty
};

void pack_scene(struct pack *pack, const struct timeline_layout *layout, struct scene scene);
// The category and the arguments of every span in the window, or of one.
void pack_window_details(struct pack *pack, const struct timeline_layout *layout, struct interval window);
void pack_span_details(struct pack *pack, const struct timeline_layout *layout, struct span_ref ref);
void pack_totals(struct pack *pack, const struct timeline_layout *layout, struct interval window);
void pack_match(struct pack *pack, const struct timeline_layout *layout, struct span_search search);
void pack_longest(struct pack *pack, const struct timeline_layout *layout, struct bytes name, struct interval window);
