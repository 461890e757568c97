// A rank's log of calls as tables: `logged_calls` has all of it, and an internal one how far the rank has come.
#pragma once

#include "analyze/analysis.h"

// What describes a call, in each table that has one.
#define LOGGED_CALL_COLUMNS(X) \
    X(call, TEXT, SAME, "The collective or message.") \
    X(process_group, TEXT, SAME, "The name of its group.") \
    X(description, TEXT, SAME, "What that group is for, if the job says.") \
    X(number, NUMBER, SAME, "The call's sequence number among the group's collectives. Null for a send or receive.") \
    X(finished, FLAG, SAME, \
      "Whether the rank has finished the call. A call whose timeout the rank caught counts as finished.") \
    X(inputs, TEXT, SAME, "The types and shapes of its input tensors.") \
    X(location, TEXT, SAME, "Where the user's code issued it, if the dump has stacks.") \
    X(time_ns, TIME, MIN, "When it was issued.")

// A worker's first row is its head, with its earliest unfinished call or else its last. Then each of its groups has a
// row, with its last collective. A row may have no call.
#define CALL_PROGRESS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(rank, NUMBER, NONE, "") \
    X(is_head, FLAG, NONE, "") \
    X(is_whole_log, FLAG, NONE, "No call is missing from the rank's log.") \
    X(is_whole_group, FLAG, NONE, "") \
    X(members, TEXT, NONE, "The group's ranks, if the dump lists them.") \
    X(passed, NUMBER, NONE, "Up to which number the rank is known to be past the group's collectives.") \
    X(order, NUMBER, NONE, "") \
    X(peer, NUMBER, NONE, "") \
    X(needs_all, FLAG, NONE, "") \
    X(needs_equal_inputs, FLAG, NONE, "") \
    LOGGED_CALL_COLUMNS(X)

struct call_progress_row {
    CALL_PROGRESS_COLUMNS(ROW_FIELD)
};

extern const struct analysis call_progress_analysis;

#define NEEDS_CALL_LOGS "the dumps of a flight recorder: " FLIGHT_HOW_TO_RECORD
