// Makes sure that all runs of a subject measure one version of it. The folder keeps a digest of each program, script,
// input and app that the runs used, and what is there later is compared with those.
#pragma once

#include "experiment/core/experiment.h"

// Before anything runs. It fails if the experiment is resumed and a file has changed. It writes nothing.
// `plugin_files` are watched too, but a change in one of them is only a warning.
MUST_USE struct error *versions_open(struct experiment *experiment, const struct named_files *plugin_files,
                                     bool allows_changes);
void versions_close(struct experiment *experiment);

// Around the `setup` and warm-up of a local subject, which may build its files.
void versions_before_setup(struct trial *trial);
MUST_USE struct error *versions_after_setup(struct trial *trial);
// Before the run is counted.
MUST_USE struct error *versions_after_run(struct trial *trial);
// For an app that the device had already. `digest` is of its files there.
MUST_USE struct error *versions_check_app(struct trial *trial, const char *digest);
