// Files that hold the traces of several ranks. Each rank counts its correlation ids and flow ids for itself, so they
// repeat, and mean something only within their rank.
#pragma once

#include "read/reader.h"

struct first_span {
    uint32_t pid;
    enum role role;
};

// A call whose id an earlier call has, so that it got no link.
struct repeated_call {
    struct span_ref call;
    uint32_t link; // that of the earlier one
};

// What the reader notes as it goes, in file order, on the worker's heap.
struct merge_clues {
    VEC(struct first_span) first_spans; // of each role on each track
    VEC(struct repeated_call) repeated_calls;
};

// Links the device events and arrows of an unfinished worker within their own ranks, if it has several.
// The `roles` of its tracks must be set.
void pytorch_separate_ranks(struct worker *worker, const struct merge_clues *clues);
// Marks the candidate of a file that SGLang merged from others, which it leaves beside it.
void pytorch_adjust_merged_candidate(const struct probe *probe, struct candidate *candidate);
