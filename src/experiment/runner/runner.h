// Runs an experiment: repeats subjects on devices under profilers, and keeps the results in a folder.
#pragma once

#include "experiment/core/experiment.h"

struct experiment_request {
    const char *config_path;  // may be null if one of the next two is set
    struct bytes config_text; // of a config that is in no file; its paths count from the working directory
    const char *resumed;      // a folder that an experiment was begun in, or null
    const char *output;       // the folder to make, or null for one that is named after the time
    int64_t seed;             // in place of the config's, or UNKNOWN
    bool allows_changes;      // of the programs, between runs
};

// Checks the config and makes the plan. It changes no file and touches no device. Whether or not it fails, the caller
// destroys the experiment.
MUST_USE struct error *experiment_create(const struct experiment_request *request, struct experiment_observer observer,
                                         struct experiment **created);
void experiment_destroy(struct experiment *experiment);

// Makes the runs that are left. Meanwhile SIGINT, SIGTERM and SIGHUP end it with an error. Whatever fails, every step
// of the clean-up is tried, and finished runs are kept.
MUST_USE struct error *experiment_run(struct experiment *experiment);

const struct schedule *experiment_schedule(const struct experiment *experiment);
// As the user would write it. Null until it holds something that can be read or resumed.
const char *experiment_folder(const struct experiment *experiment);
