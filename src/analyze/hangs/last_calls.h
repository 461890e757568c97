// The table `last_calls`: where each rank of a job that hangs has stopped, and whom it waits for.
#pragma once

#include "analyze/hangs/logs.h"

#define LAST_CALLS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name. A rank that is waited for has a row even without a dump.") \
    X(verdict, TEXT, SAME, \
      "`culprit` if others wait for it and it waits for nobody, `mismatched` if its call differs from its peers', " \
      "`deadlocked` if it is in a cycle of waits, or `waiting`. Otherwise null.") \
    X(waits_for, TEXT, SAME, "The rank that it waits for; of several, the one that is furthest behind.") \
    X(waits_for_ranks, COUNT, SAME, "How many ranks it waits for.") \
    LOGGED_CALL_COLUMNS(X) \
    X(awaited_by, TEXT, SAME, "A rank that waits for it.") \
    X(has_dump, FLAG, SAME, "Whether its dump was read.") \
    X(missing, TEXT, SAME, \
      "The ranks that it waits for, as in `rank4-5,rank9`: the 64 furthest behind, if there are more.")

struct last_calls_row {
    LAST_CALLS_COLUMNS(ROW_FIELD)
};

#define VERDICT_CULPRIT "culprit"
#define VERDICT_MISMATCHED "mismatched"
#define VERDICT_DEADLOCKED "deadlocked"
#define VERDICT_WAITING "waiting"

// Its rows are in the order of ranks.
extern const struct analysis last_calls_analysis;
