// Finds the texts that `perf script` made of a perf.data, so that its samples count once. Private to this folder.
#pragma once

#include "read/reader.h"

// See `find_conversions` of struct reader.
void perf_find_conversions(struct candidate *data, struct candidate *const *others, size_t count);
