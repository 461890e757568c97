// Host time on a thread that goes on working while its sends and receives are open. Their spans last until the thread
// has waited for them, so they overlap each other and the work beside them, and do not nest.
#pragma once

#include "analyze/context.h"

// By track, whether it has such spans. Null if none has.
const bool *context_message_tracks(struct worker_context *ctx);

// Gives each instant of the track to one op or call: the open one that began last, where a message comes after the ops
// that it outlasts. So a message gets only the time in which the thread did nothing else, and several get it once.
void message_track_walk(struct worker_context *ctx, const struct track *track,
                        void (*charge)(void *context, const struct span *span, struct interval stretch), void *context);
