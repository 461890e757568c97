// Digests units on this machine. Private to this folder.
#pragma once

#include "pipeline/job.h"

// The units of the first `run_count` runs start in order, a bounded number ahead of the one that is awaited.
MUST_USE struct error *schedule_runs(struct scheduler *scheduler, size_t run_count);
