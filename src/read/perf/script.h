// The text of `perf script`. Private to this folder.
#pragma once

#include "read/stacks/common.h"

// Reads all of the window, and makes a notice of its fault.
void perf_read_script(struct window *window, struct worker *worker);
