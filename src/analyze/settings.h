// What the user tells the analyses. A zeroed one changes nothing.
#pragma once

#include "base/ranges.h"

#include <regex.h>

struct settings {
    double peak_tflops, peak_gbps; // of a device; 0 if not given
    const char *sequence_op;       // a part of the name of the ops whose kernels form sequences; may be null
    const regex_t *step_marker;    // borrowed; if set, the spans whose names match are the steps

    // See focus.h. Times count from the run's start.
    struct ranges steps;
    bool has_from, has_to;
    int64_t from_ns, to_ns;
};
