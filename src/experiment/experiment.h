// What the parts of a running experiment share. Private to this folder. Only the main thread calls these.
#pragma once

#include "experiment/journal.h"
#include "experiment/runner.h"
#include "read/experiment/readings.h"

#define SECOND_NS INT64_C(1000000000)
#define NO_DEADLINE INT64_MAX

// A device, or this machine.
struct target {
    struct experiment *experiment;
    const struct device_config *config;
    size_t loaded_count; // of the profilers, in their order
    bool is_begun;
    atomic_bool has_stalled; // the last call of adb ran out of time
    struct phone *phone;     // the Android stage's
    struct workbench *bench; // the local stage's
};

// One run. For the steps before and after all runs there is no `run`, and for some of those no `arm` or `target`.
struct trial {
    struct experiment *experiment;
    struct heap heap;
    struct target *target;
    struct arm *arm;
    const struct planned_run *run;
    const char *app; // the package that is measured, or null
    char stamp[20];  // when it began, for the names of files
    const char *status;
    struct readings conditions, from_hooks;

    // Of a local command.
    VEC(const char *) environment; // profilers may add to it as they start
    struct launcher *launcher;     // a profiler that starts the command itself sets it
    int pid;
    const struct command_run *command;
};

// It must not move afterwards.
void trial_init(struct trial *trial, struct experiment *experiment, struct target *target, struct arm *arm);
void trial_deinit(struct trial *trial);

// What differs between Android and this machine, in the order of the loop.
enum stage_step {
    STAGE_ATTACH,        // once for each device, before any run
    STAGE_BEGIN_DEVICE,  // before the hook before_experiment
    STAGE_BEGIN_SUBJECT, // before each run, so that it may repeat
    STAGE_BEGIN_RUN,     // before the hook before_run
    STAGE_LAUNCH,
    STAGE_QUIETEN, // just before profilers start
    STAGE_PLAY,    // just after
    STAGE_DWELL,   // after the hook interaction
    STAGE_RESTORE, // just after profilers stop
    STAGE_CLOSE,   // after the hook before_close
    STAGE_END_RUN, // after results are collected
    STAGE_END_SUBJECT,
    STAGE_RELEASE, // undoes whatever is still to be undone, however far the others came
    STAGE_STEPS,
};

struct stage {
    struct error *(*on[STAGE_STEPS])(struct trial *trial); // each may be null
};

extern const struct stage android_stage, local_stage;

struct experiment {
    struct heap heap;
    struct experiment_observer observer;
    struct config config;
    struct schedule schedule;
    struct journal journal;
    const struct stage *stage;
    struct target *targets; // by the config's devices
    struct hooks *hooks;    // null if the config names no script
    struct stopping *stopping;
    struct versions *versions;
    struct command_run *command; // the local one that is running, or null
    VEC(const char *) packages;  // that profilers need on each device
    struct strpool warnings;     // that have been given
    size_t server_restart_count; // of adb
    double sleep_scale;
    int interrupts_seen;
    bool is_stopped;     // the run's stopping condition has been met
    bool is_cleaning_up; // so that nothing is waited for without limit
};

// A line of experiment.log.
void experiment_log(struct experiment *experiment, const char *format, ...) PRINTF_LIKE(2, 3);
// Tells the user and the log, once for each message.
void experiment_warn(struct experiment *experiment, const char *format, ...) PRINTF_LIKE(2, 3);
// For steps that are all tried: keeps the first error, and makes warnings of later ones.
void experiment_keep_error(struct experiment *experiment, struct error **first, struct error *next);
// The absolute path of something below the experiment's folder.
const char *experiment_path(const struct experiment *experiment, struct heap *heap, const char *below);

// ---- loop.c, plugintest.c and causes.c

MUST_USE struct error *loop_run(struct experiment *experiment);
MUST_USE struct error *plugintest_run(struct experiment *experiment);
// Writes causes.csv from the stacks and traces that were collected, if there are any.
MUST_USE struct error *causes_write(struct experiment *experiment);
