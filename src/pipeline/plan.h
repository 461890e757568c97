// Which analyses a set of requests needs, and what is to be kept of each. Private to this folder.
#pragma once

#include "pipeline/pipeline.h"

struct plan_entry {
    const struct analysis *analysis;
    bool rows, merged; // what the run keeps
    bool streamed;
    unsigned unless; // see struct request
};

struct plan {
    VEC(struct plan_entry) entries; // each after its inputs
    unsigned needs;
};

void plan_init(struct plan *plan, struct heap *heap, const struct request *requests, size_t request_count);
// The index of an analysis that is in the plan.
size_t plan_find(const struct plan *plan, const struct analysis *analysis);
// Whether it has cells that count from the run's start.
bool analysis_has_times(const struct analysis *analysis);
