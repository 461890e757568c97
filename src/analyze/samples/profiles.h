// The tables about a profile of stacks as a whole: what it sampled and how far it can be trusted (`profiles`), and its
// weight by thread (`threads`).
#pragma once

#include "analyze/analysis.h"

#define PROFILES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(event, TEXT, SAME, "What was sampled, if the file says: a clock, a counter, a tracepoint or a kind of value.") \
    X(period_ns, DURATION, SAME, "The time between samples, if the file says.") \
    X(total, COUNT, SUM, "The weight (samples, time or bytes) of all its stacks.") \
    X(unit, TEXT, SAME, "The unit of the weights: samples, ns, bytes or count.") \
    X(lost, COUNT, SUM, "How many samples the recorder reports as lost. Null if it reports none.") \
    X(incomplete, COUNT, SUM, "The weight of the stacks that were too deep for the recorder.") \
    X(unnamed, COUNT, SUM, "The weight of the stacks whose leaf has no name, such as `[unknown]` or `[libc.so.6]`.") \
    X(shallow, COUNT, SUM, "For native call graphs, the weight of the stacks with only one or two frames.") \
    X(traced, FLAG, SAME, \
      "Whether it has a stack for every event, such as every system call, instead of periodic samples.") \
    X(samples, COUNT, SUM, "How many samples were taken, whatever each weighs; null if the file has only their sums.")

struct profiles_row {
    PROFILES_COLUMNS(ROW_FIELD)
};

extern const struct analysis profiles_analysis;

#define THREADS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The name of the thread or of its command, which `--thread` takes.") \
    X(pid, NUMBER, KEY, "Its process, which `--pid` takes.") \
    X(tid, NUMBER, KEY, "Its id, which `--thread` takes too.") \
    X(total, COUNT, SUM, "The weight (samples, time or bytes) of its stacks.") \
    X(total_pct, PERCENT, NONE, "`total` as a share of the worker's total weight.") \
    X(unit, TEXT, KEY, "The unit of the weights: samples, ns, bytes or count.")

struct threads_row {
    THREADS_COLUMNS(ROW_FIELD)
};

extern const struct analysis threads_analysis;
