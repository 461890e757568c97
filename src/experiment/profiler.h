// The one interface of profilers, built in or not. A new one is a `struct profiler_type` in android/ or local/, and a
// row in runner/registry.c.
#pragma once

#include "experiment/core/experiment.h"

// In the order of the loop. All are called on the main thread.
enum profiler_step {
    STEP_OPEN,         // before any device is touched
    STEP_DEPENDENCIES, // adds to the experiment's `packages`
    STEP_LOAD,         // once for each device
    STEP_SET_OUTPUT,   // `folder` has been set, and exists
    STEP_START,
    STEP_SPAWNED, // a local command has its `pid`; its time is running
    STEP_STOP,    // also at the end and after a failure, whether or not it was started
    STEP_COLLECT, // adds to `readings`, and writes files
    STEP_UNLOAD,
    STEP_AGGREGATE_SUBJECT,
    STEP_AGGREGATE_END,
    STEP_CLOSE,
    PROFILER_STEPS,
};

// As plugins know them.
extern const char *const profiler_step_names[PROFILER_STEPS];

// How a profiler's values are written as Android Runner's aggregates. Zero gives each subject's mean of each metric.
struct aggregation {
    const char *headings[4][2]; // a metric, and its column
    const char *subject_file;   // in each subject's folder; may be null
    bool lists_runs;            // that file has a row for each run, and only the metrics with headings
    bool end_by_run;            // the final file has a row for each run
};

struct profiler_type {
    const char *name;
    size_t state_bytes;
    void (*configure)(struct profiler *profiler, struct section *parameters, struct section *top); // may be null
    struct error *(*on[PROFILER_STEPS])(struct profiler *profiler, struct trial *trial);           // each may be null
    struct aggregation aggregation;
    // The variable, if any, that tells a local command where to write. In a warm-up it names a place that is discarded.
    const char *file_variable, *folder_variable;
    bool is_local, needs_app, leaves_no_files;
};

struct aggregator {
    bool is_off;
    const char *script; // null for the profiler's own
};

struct profiler {
    const struct profiler_type *type;
    const char *name; // of its folders and in runs.csv
    json_t *parameters;
    struct aggregator of_subject, of_experiment;
    void *state; // zeroed at first; it lasts as long as the experiment

    // From STEP_SET_OUTPUT until the trial ends.
    const char *folder;
    struct readings readings;
};

// The config's profiler of this type, or null.
struct profiler *config_profiler(const struct config *config, const struct profiler_type *type);

// The error names the profiler and the step.
MUST_USE struct error *profiler_do(struct profiler *profiler, struct trial *trial, enum profiler_step step);
// All profilers in the config's order, until one fails.
MUST_USE struct error *profilers_do(struct trial *trial, enum profiler_step step);
void profilers_close(struct experiment *experiment);

// ---- For profilers

// <folder>/[<prefix>_]<serial>_<time>_<run>.<suffix>
const char *profiler_file(const struct profiler *profiler, struct trial *trial, const char *prefix, const char *suffix);
MUST_USE struct error *profiler_write_csv(const struct profiler *profiler, struct trial *trial, const char *prefix,
                                          struct bytes text);
// A file with one column and one row.
MUST_USE struct error *profiler_write_value(const struct profiler *profiler, struct trial *trial, const char *prefix,
                                            const char *column, double value);
// Where STEP_AGGREGATE_END writes.
const char *profiler_end_file(const struct profiler *profiler, struct trial *trial);
// The two steps, for a type that has an `aggregation`.
MUST_USE struct error *aggregate_subject(struct profiler *profiler, struct trial *trial);
MUST_USE struct error *aggregate_end(struct profiler *profiler, struct trial *trial);

#define AGGREGATE_STEPS [STEP_AGGREGATE_SUBJECT] = aggregate_subject, [STEP_AGGREGATE_END] = aggregate_end
