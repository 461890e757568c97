// Calls the steps of the platform, the hooks and the profilers, for an experiment whose journal is open.
#pragma once

#include "experiment/core/experiment.h"

// Makes the runs that are left.
MUST_USE struct error *loop_run(struct experiment *experiment);
// For the type `plugintest`: makes each call to each profiler once, and goes on after those that fail.
MUST_USE struct error *plugintest_run(struct experiment *experiment);
