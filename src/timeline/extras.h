// What a board holds besides the worker's own tracks. Private to this folder.
#pragma once

#include "timeline/layout.h"

// Adds strips, without their lanes.
void timeline_layout_add_marks(struct timeline_layout *layout, struct heap *heap);
void timeline_layout_add_samples(struct timeline_layout *layout, struct heap *heap);
void timeline_layout_add_path(struct timeline_layout *layout, struct worker_context *ctx);
void timeline_layout_add_counters(struct timeline_layout *layout, struct heap *heap);
void timeline_layout_add_arrows(struct timeline_layout *layout, struct heap *heap);
