// Digests runs in one pass: loads workers on all threads under the memory budget, computes only the tables that are
// asked for, and lets each worker's events go. Results arrive on the calling thread, in worker order.
#pragma once

#include "pipeline/request.h"

MUST_USE struct error *pipeline_run(const struct pipeline *pipeline);
// The start of each run, which only reading all its workers can tell. Where every run has one worker, nothing is read
// and each is UNKNOWN: it is then that worker's own start.
MUST_USE struct error *pipeline_find_starts(const struct pipeline *pipeline, int64_t *starts_ns);
