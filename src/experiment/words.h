// Command lines as words.
#pragma once

#include "base/buffer.h"

// Splits at spaces, with a shell's quotes and backslashes. Ends in null; is null if a quote is left open or there is no
// word. `*needs_shell` is whether a shell would have done more with the line.
const char *const *words_split(struct heap *heap, const char *line, bool *needs_shell);
// The text as one word of a POSIX shell.
const char *shell_word(struct heap *heap, const char *text);
// Where the program would be found from `folder`, through PATH unless it has a slash; or null.
const char *program_find(struct heap *heap, const char *folder, const char *program);
