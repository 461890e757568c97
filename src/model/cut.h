// Reduces a finished worker to a part of its time. The result is a finished worker too.
#pragma once

#include "model/worker.h"

// Spans are cut at the edges of what is kept, and give a piece for each interval that they meet.
struct cut {
    struct intervals host, device; // what is kept of each
    bool by_launch;                // a device event that has a launch is kept, whole, if that starts in `host`
};

// Whether it has times at all. It must have been read with CUT_NEEDS.
bool worker_can_be_cut(const struct worker *worker);
enum { CUT_NEEDS = NEED_SPANS | NEED_SAMPLES };

void worker_cut(struct worker *worker, const struct cut *cut, struct thread_pool *pool);
