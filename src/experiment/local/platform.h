// The platform for commands on this machine, and what its files and profilers share.
#pragma once

#include "experiment/local/config.h"
#include "experiment/profiler.h"

extern const struct platform local_platform;

// ---- The profilers whose files say where a difference comes from

// Each of its files is one run's samples.
extern const struct profiler_type stacks_profiler;
// The time that one sample stands for.
int64_t stacks_period_ns(const struct profiler *profiler);

// Each of its folders is one run's traces.
extern const struct profiler_type traces_profiler;

// Writes causes.csv from the stacks and traces that were collected, if there are any.
MUST_USE struct error *causes_write(struct experiment *experiment);
