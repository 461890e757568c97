// A worker's steps: where each lies, and which of them are typical enough to average.
#pragma once

#include "analyze/context.h"
#include "frameworks/servers/step_marks.h"

struct step {
    struct bytes label; // unique in its worker: a number that comes again is "3 (2)", then "3 (3)"
    uint32_t repeats;   // how many earlier steps have its number
    // On the host: the span that marks it. The device events whose launches lie within it are the step's. A server's
    // is widened over the launches beside it, such as those that sample its tokens. Markers may overlap.
    struct interval marker;
    // The step's own time, which is the length that users see. It starts at the marker's start or, if that is later,
    // when the device has finished the work from before the step, whether the trace holds that work or not. It ends
    // with the marker or with the step's last device event, whichever is later. So it can lie wholly after the marker.
    // Windows follow each other without overlap, unless the trace has `steps_as_marked`, or `--step-marker` chose the
    // steps of a trace without devices: then each equals its marker.
    struct interval window;
    int64_t launched_count; // the step's device events; known only of the last two steps, or of a server's
    struct batch batch;     // only of a server's step
    int64_t gap_ns;         // likewise: since the window before, or UNKNOWN unless that step is counted
    // Whether means and findings use it. Warm-up and a last stub do not count; nor does a server's step that had no
    // request, or whose device work the trace lacks.
    bool counted;
};

// What the steps of a process's next recording are measured against. It is zeroed unless steps are marked, and not a
// server's, but for the numbers.
struct step_outline {
    int64_t count, counted_count;
    int64_t first_number, last_number; // UNKNOWN unless the trace numbers its steps
    int64_t median_ns;                 // of the counted steps
    int64_t launched_count;            // of the last counted step
    bool only_loads;                   // the trace has no work outside the data loader
};

// Whether a recording is only a step that the profiler cut short, going by its process's recording before.
bool step_outline_is_stub(const struct step_outline *own, const struct step_outline *before);

struct step_windows {
    VEC(struct step) steps; // in order
    bool marked;            // false if the one step is simply all of the work
    // The worker is an inference server. A window then runs from its step's first device event to its last, and the
    // time between two windows belongs to no step.
    bool serving;
    // These two are of the whole trace, however it is cut.
    struct interval work;
    struct step_outline outline;
};

// Its label as the trace has it.
struct bytes step_number(const struct step *step);

const struct step_windows *context_step_windows(struct worker_context *ctx);
// By the worker's string, whether it matches `--step-marker` or, without that, marks a server's step. May be null.
const bool *context_marker_names(struct worker_context *ctx);
