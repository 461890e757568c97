// A worker's steps: where each lies, and which of them are typical enough to average.
#pragma once

#include "analyze/context.h"

struct step {
    struct bytes label; // unique in its worker: a number that comes again is "3 (2)", then "3 (3)"
    uint32_t repeats;   // how many earlier steps have its number
    struct interval marker, window;
    int64_t launched_count; // of the last two steps only: device events whose launch lies within the marker
    bool counted;           // neither warm-up nor a last stub
};

struct step_windows {
    VEC(struct step) steps; // in order
    bool marked;            // false if the one step is simply all of the work
};

// Its label as the trace has it.
struct bytes step_number(const struct step *step);

const struct step_windows *context_step_windows(struct worker_context *ctx);
// By the worker's string, whether it matches `--step-marker`. Null without that option.
const bool *context_marker_names(struct worker_context *ctx);
