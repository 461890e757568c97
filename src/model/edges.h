// Spans whose begin and end came as two events.
#pragma once

#include "model/worker.h"

// Gives each such span of an unfinished track its end, and frees the track's edges.
void edges_pair(struct worker *worker, struct track *track);
