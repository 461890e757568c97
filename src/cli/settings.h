// The options that steer analyses.
#pragma once

#include "cli/command.h"

extern const struct option_group settings_options;

MUST_USE struct error *settings_read(struct call *call, struct settings *settings);
