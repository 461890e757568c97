// Async spans are no thread's time, so they stay out of the tables, unless they are all that a trace has.
#pragma once

#include "model/worker.h"

// Turns the async spans of an unfinished worker into ordinary ones, on tracks of their own. Those with one category and
// id nest; others that overlap get different tracks, so that each keeps its whole time.
void async_spans_to_tracks(struct worker *worker);
void async_spans_drop(struct worker *worker);
