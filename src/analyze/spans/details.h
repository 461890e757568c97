// The table `span_details`: time by name and by the argument that tells spans of that name apart.
#pragma once

#include "analyze/analysis.h"

#define SPAN_DETAILS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The span's name.") \
    X(detail, TEXT, KEY, "The argument that identifies the span: a function, a file, a URL or a type of event.") \
    X(calls, COUNT, SUM, "How many spans have this name and detail.") \
    X(total_ns, DURATION, SUM, "Their total time. A span inside another of the same row is not added.") \
    X(self_ns, DURATION, SUM, "Self time: the total without the time in child spans.")

struct span_details_row {
    SPAN_DETAILS_COLUMNS(ROW_FIELD)
};

extern const struct analysis span_details_analysis;

// The time of each of the track's spans that no child covers. Null when the heap fails.
int64_t *track_self_times(struct heap *heap, const struct track *track);
