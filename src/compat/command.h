// The command lines of the tools that this one replaces. Each is a `struct command`, and a row in compat.c.
#pragma once

#include "cli/command.h"

// The tool that the program was called as, through a link, or that follows the word `compat`; or null.
// `*words` is left with the tool's own arguments, with those shortened as its own parser allowed written out.
const struct command *compat_tool(struct heap *heap, const char *program, struct texts *words);
