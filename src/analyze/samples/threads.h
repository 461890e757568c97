// Weight by thread, in sampled stacks.
#pragma once

#include "analyze/analysis.h"

#define THREADS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The name of the thread or of its command, which `--thread` takes.") \
    X(pid, NUMBER, KEY, "Its process, which `--pid` takes.") \
    X(tid, NUMBER, KEY, "Its id, which `--thread` takes too.") \
    X(total, COUNT, SUM, "The weight of its stacks.") \
    X(total_pct, PERCENT, NONE, "That weight's share of the worker's.") \
    X(unit, TEXT, KEY, "What the weights count.")

struct threads_row {
    THREADS_COLUMNS(ROW_FIELD)
};

extern const struct analysis threads_analysis;
