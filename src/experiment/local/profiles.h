// The profilers whose files say where a difference comes from.
#pragma once

#include "experiment/profiler.h"

// Each of its files is one run's samples.
extern const struct profiler_type stacks_profiler;
// What one of them stands for.
int64_t stacks_period_ns(const struct profiler *profiler);

// Each of its folders is one run's traces.
extern const struct profiler_type traces_profiler;
