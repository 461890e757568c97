// Time by name or by call path inside each counted step, with spans cut at the edges of the step's window.
//
// It costs a pass over every span, so ask for it only when it is needed.
#pragma once

#include "analyze/steps/step_windows.h"

enum step_measure {
    MEASURE_PATHS,     // self time by path, as in `regions`
    MEASURE_SPANS,     // self time by name, as in `spans`
    MEASURE_OPERATORS, // `host_self_ns` by name, as in `operators`
    MEASURE_KERNELS,   // `total_ns` by name, as in `kernels`
};

struct step_time {
    uint32_t key;  // a path for MEASURE_PATHS; otherwise a name
    uint32_t step; // its index among all of the worker's steps
    int64_t time_ns;
    int64_t calls;  // those that start in the window
    unsigned roles; // of the spans
};

struct step_times {
    const struct step_windows *windows;
    size_t counted_count;
    struct strpool names; // a step marker's is without its number
    struct pathtree paths;
    // By key and then by step; only where there is time or a call.
    VEC(struct step_time) times;
};

const struct step_times *context_step_times(struct worker_context *ctx, enum step_measure measure);
// The index after the last of the times that have the key of times[first].
size_t step_times_key_end(const struct step_times *times, size_t first);
