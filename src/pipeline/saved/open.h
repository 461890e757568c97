// Opens the saved files that discovery listed.
#pragma once

#include "discover/discovery.h"

// Adds their runs after the others, with the workers that are selected. A file that is not whole is an error.
MUST_USE struct error *saved_open_all(struct discovery *discovery, const struct selection *selection);
// Whether the selection leaves out some of a saved run's workers.
bool saved_is_narrowed(const struct saved_run *run);
