// The table `library_calls`: the places where the user's code calls a library or the runtime.
#pragma once

#include "analyze/analysis.h"

#define LIBRARY_CALLS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(caller, TEXT, KEY, "The innermost function of the user's own code; null for stacks that have none.") \
    X(line, NUMBER, SAME, "The caller's line with the most weight, if the profile has lines.") \
    X(callee, TEXT, KEY, "The function that it calls; without a caller, the root of the stack.") \
    X(total, COUNT, SUM, \
      "The weight (samples, time or bytes) in this call, without stacks that call back into the user's code.") \
    X(total_pct, PERCENT, SAME, "`total` as a share of the run's total weight.") \
    X(collection, COUNT, SUM, "The part of `total` that is in the garbage collector.") \
    X(allocation, COUNT, SUM, "The part of `total` that allocates, frees or copies.") \
    X(lock, COUNT, SUM, "The part of `total` that takes or waits for a lock.") \
    X(wait, COUNT, SUM, "The part of `total` that sleeps, is idle, or waits for input or for another thread.") \
    X(callbacks, COUNT, SUM, \
      "The weight of the stacks in which the library calls back into the user's code, as an event loop or a server " \
      "does.") \
    X(unit, TEXT, KEY, "The unit of the weights: samples, ns, bytes or count.")

struct library_calls_row {
    LIBRARY_CALLS_COLUMNS(ROW_FIELD)
};

extern const struct analysis library_calls_analysis;

// Internal: the same weights by line, by kind of work and by the function in which the stacks end.
#define CALL_SITES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(caller, TEXT, KEY, "") \
    X(function, TEXT, KEY, "The caller without its file.") \
    X(file, TEXT, KEY, "") \
    X(line, NUMBER, KEY, "") \
    X(callee, TEXT, KEY, "") \
    X(callee_function, TEXT, KEY, "") \
    X(work, NUMBER, KEY, "An enum frame_work.") \
    X(leaf, TEXT, KEY, "Null in a row of callbacks.") \
    X(total, COUNT, SUM, "") \
    X(callbacks, COUNT, SUM, "") \
    X(unit, TEXT, KEY, "")

struct call_sites_row {
    CALL_SITES_COLUMNS(ROW_FIELD)
};

extern const struct analysis call_sites_analysis;
