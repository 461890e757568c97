// The command lines of the tools that this one replaces. Each is a `struct command`, and a row in command.c.
#pragma once

#include "cli/shared/command.h"

// The tool that the program was called as, through a link, or that follows the word `compat`; or null.
// `*words` is left with the tool's own arguments, with abbreviated and combined options written out.
const struct command *compat_tool(struct heap *heap, const char *program, struct texts *words);
