// Finds the events in Trace Event JSON, on many threads, and repairs what profilers write wrongly.
//
// Each chunk is parsed ahead from a guess at where an event starts, for as long as its events are valid. The parser of
// parser.h goes through the text in order; where it arrives exactly at a guess it takes that chunk's batch and jumps
// to its end. All else it reads itself, so the result never depends on how the text was cut.
#pragma once

#include "read/reader.h"
#include "read/trace_event/event.h"

// Fails only for want of memory.
MUST_USE struct error *document_read(struct source *source, const struct event_handler *handler,
                                     const struct read_options *options, struct document_outcome *outcome);
