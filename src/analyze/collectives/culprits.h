// Which of a cohort's workers hold back the rest: one rank, one host's ranks, or a few ranks.
#pragma once

#include "analyze/collectives/matching.h"

enum { CULPRITS_LEAST_PCT = 10 };

struct culprits {
    bool *among; // by place in the cohort
    size_t count;
    const struct member *worst;
    int64_t at_stake_ns; // the waits that they caused, but no more than the others' mean exposed communication
    struct bytes host;   // if they are all on one, and the run has others
    bool whole_host;     // they are all of its ranks, and several
};

// Returns whether there are any.
bool culprits_find(struct heap *heap, const struct cohort *cohort, struct culprits *culprits);
