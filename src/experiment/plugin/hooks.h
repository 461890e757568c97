// The user's Python scripts: hooks, and those that aggregate. One host runs them all.
#pragma once

#include "experiment/experiment.h"

// Imports every script that the config names. Without any, no Python is started.
MUST_USE struct error *hooks_open(struct experiment *experiment);
void hooks_close(struct experiment *experiment);

MUST_USE struct error *hooks_run(struct trial *trial, enum hook hook);
// `file` may be null.
MUST_USE struct error *hooks_aggregate(struct trial *trial, const char *script, const char *folder, const char *file);
