// The file data/load_balance.json of esmf-profiler, from the table `regions`.
#pragma once

#include "pipeline/redact/tables.h"

// For the root and each path that has children: the children's seconds on every PET from its first to its last.
// Workers whose names are not numbers count from 0 in their order. `renaming` may be null.
void load_balance_write(const struct table *table, const struct renaming *renaming, struct buffer *out);
