// `run --compare`: a config from the command line.
#pragma once

#include "cli/command.h"

extern const struct option compare_option;
extern const struct option_group compare_options;

// The text of a local experiment's config, with the operands for its subjects. It lives on the call's heap.
MUST_USE struct error *compare_config(const struct call *call, struct bytes *text);
