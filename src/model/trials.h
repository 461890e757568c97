// What an experiment measured. A *trial* is one of its runs, as "run" means a folder of workers everywhere else in the
// code. Texts are ids in the worker's strings.
#pragma once

#include "base/vec.h"

#include <stdint.h>

// The status of a trial whose values count.
#define TRIAL_OK "ok"
// The profiler of what describes a trial's circumstances. That is summarised, but is no outcome to compare.
#define TRIAL_CONDITIONS "conditions"

// One value of one trial. A trial that gave none has one measurement without a metric.
struct measurement {
    int64_t run_id, position, repetition;
    uint32_t device, subject, browser, status, profiler, metric;
    double value; // NaN if there is none
};

// How one function or operator differs between two subjects, in a trial's time.
struct cause {
    uint32_t baseline, subject, profiler, kind, name;
    int64_t baseline_ns, subject_ns, noise_ns; // the noise may be UNKNOWN
};

struct trials {
    VEC(struct measurement) measurements; // in the order in which they were taken
    VEC(struct cause) causes;
};
