// A run's collective calls matched across its ranks, and who kept whom waiting.
//
// In a match, the rank with the least time came last: that time is the transfer, and the rest of the others' is
// waiting. An analysis that uses this has members_analysis among its inputs and calls_analysis among its merged ones.
#pragma once

#include "analyze/collectives/calls.h"
#include "analyze/collectives/members.h"

struct member {
    const struct members_row *row;
    struct bytes name, host;
    size_t cohort;                 // its index
    int64_t last_count, caused_ns; // in counted steps: the matches that it came last to, and the others' mean wait
};

// The workers of one recording: those of a cycle or, where a cycle has several traces of one rank, those of it that
// start at the same step.
struct cohort {
    int64_t cycle, world_size;              // the size may be UNKNOWN
    int64_t rank_count;                     // fewer than the members if some have the same rank
    int64_t match_count, total_ns, wait_ns; // of the matches in counted steps, summed over the ranks
    VEC(struct member *) members;
};

struct matching {
    const struct table *matches; // of struct calls_row
    const struct table *members;
    struct member *all;      // by row of `members`
    struct member **by_name; // by string of `members`
    VEC(struct cohort) cohorts;
    const char *note; // why the answer is partial; null if it is not
};

// It lives on the run's heap. Returns false when that has failed.
bool matching_init(struct matching *matching, const struct run_context *run);
// That of the worker which came last to the match; null if there is none.
const struct cohort *matching_cohort(const struct matching *matching, const struct calls_row *match);
// Null if there is none of this name.
struct member *matching_member(const struct matching *matching, struct bytes name);

enum verdict {
    MATCH_GOOD,
    MATCH_ALONE,     // only one worker has it
    MATCH_UNEQUAL,   // the ranks made different numbers of such calls
    MATCH_NO_KERNEL, // some rank's trace lacks its kernel
    MATCH_REPEATED,  // two traces of one rank have it
    VERDICT_COUNT
};

enum verdict matching_verdict(const struct matching *matching, const struct calls_row *match);

// The summed waits of all but the last.
static inline int64_t match_wait_ns(const struct calls_row *match)
{
    return max_i64(match->total_ns - multiply_saturating(match->least_ns, match->workers), 0);
}

#define MATCHING_INPUTS \
    .inputs = (const struct analysis *const[]){&members_analysis, NULL}, \
    .merged_inputs = (const struct analysis *const[]) \
    { \
        &calls_analysis, NULL \
    }
