// Commands for people to copy.
#pragma once

#include "base/buffer.h"

// Appends the text as one word of a POSIX shell, in quotes if it needs them.
void text_add_shell_word(struct buffer *out, struct bytes text);
