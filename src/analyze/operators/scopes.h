// Device time by the place in the program where ops were traced.
#pragma once

#include "analyze/analysis.h"

#define SCOPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, "The scopes from the outermost down, joined by `;`; `(no scope)` for ops without one.") \
    X(calls, COUNT, SUM, "The spans of ops on devices, in this scope and below it.") \
    X(total_ns, DURATION, SUM, "Their time, less the ops inside them.") \
    X(self_ns, DURATION, SUM, "That of the ops whose scope ends here.")

struct scopes_row {
    SCOPES_COLUMNS(ROW_FIELD)
};

extern const struct analysis scopes_analysis;
