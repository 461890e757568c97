// Reads the files that discovery found for a worker into a finished worker.
#pragma once

#include "discover/discovery.h"

// Tries the alternatives in order until one is whole; if none is, takes the first that gives anything. Whatever went
// wrong is among the worker's notices, unless its heap has failed. The caller ends with worker_deinit.
void worker_input_load(const struct worker_input *input, unsigned needs, const struct read_options *options,
                       struct account *account, struct worker *worker);
// The first notice that says the input is not whole, or null.
const struct notice *worker_first_fault(const struct worker *worker);
