// Joins the events that give a span or an arrow only together: begins and ends, async events, and flows.
#pragma once

#include "model/builder.h"

// For worker_finish, before the spans are sorted. Gives each span of the track that has a begin event its end, and
// frees the edges, of which there must be some.
void pair_edges(struct worker *worker, struct track *track, struct edge_list *edges);
// For worker_finish, once the spans are sorted. Turns marks into async spans and flows, and sorts both.
void pair_marks(struct worker *worker);

// Async spans are no thread's time, so they stay out of the tables, unless they are all that a trace has.
// Turns the async spans of an unfinished worker into ordinary ones, on tracks of their own. Those with one category and
// id nest; others that overlap get different tracks, so that each keeps its whole time.
void async_spans_to_tracks(struct worker *worker);
void async_spans_drop(struct worker *worker);
