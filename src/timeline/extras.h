// What a board holds besides the worker's own tracks. Private to this folder.
#pragma once

#include "timeline/layout.h"

// Adds strips, without their lanes.
void board_add_marks(struct board *board, struct heap *heap);
void board_add_samples(struct board *board, struct heap *heap);
void board_add_path(struct board *board, struct study *study);
void board_add_counters(struct board *board, struct heap *heap);
void board_add_arrows(struct board *board, struct heap *heap);
