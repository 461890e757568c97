// The user's own `perf script` at work on a perf.data. Private to this folder.
#pragma once

#include "base/child.h"
#include "io/window.h"

struct perf_run {
    struct child child;
    struct window text;       // its output
    struct buffer complaints; // the start of its errors
};

// The run must not move afterwards; start it zeroed.
MUST_USE struct error *perf_run_start(struct perf_run *run, struct heap *heap, const char *path);
// Ends perf if it has not been waited for.
void perf_run_deinit(struct perf_run *run);
