// The user's code in an experiment: profilers that are plugins, and Python scripts.
#pragma once

#include "experiment/profiler.h"

// ---- A profiler that is another program, or a Python class as Android Runner has them

extern const struct profiler_type plugin_profiler;

// Whether there is a Plugins/<name>.py, or the parameters name a program.
bool plugin_exists(struct section *parameters, const char *name);
// The programs and scripts of the config's plugins.
struct named_files plugins_list_files(const struct config *config, struct heap *heap);

// ---- Scripts: hooks, and those that aggregate. One Python host runs them all

// Imports every script that the config names. Without any, no Python is started.
MUST_USE struct error *hooks_open(struct experiment *experiment);
void hooks_close(struct experiment *experiment);

MUST_USE struct error *hooks_run(struct trial *trial, enum hook hook);
// `file` may be null.
MUST_USE struct error *hooks_aggregate(struct trial *trial, const char *script, const char *folder, const char *file);
