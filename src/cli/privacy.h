// The options and the note of the commands whose output is made for sharing.
#pragma once

#include "cli/command.h"
#include "pipeline/redact/redactor.h"

extern const struct option keep_private_option, no_args_option;

// Says how many things were removed, if any were.
void note_removals(struct console *console, const struct removals *removals);
