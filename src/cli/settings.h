// The options that steer analyses.
#pragma once

#include "cli/command.h"

extern const struct option_group settings_options;

// If the settings get a step marker it is `marker`, which the caller frees.
MUST_USE struct error *settings_read(struct call *call, struct settings *settings, regex_t *marker);
