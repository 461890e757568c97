// Standard input and pipes can be read only once and in order, so they are first copied to a nameless temporary file.
#pragma once

#include "base/error.h"

// Copies all of `from_fd` to a file in $TMPDIR that vanishes when the caller closes `*spool_fd`, which is never 0.
// A regular file that is open at its start is shared instead of copied.
MUST_USE struct error *spool_create(int from_fd, int *spool_fd);
