// What `diff` compares of a coupled model: the rows of `run_regions`, and the run phase as the whole.
#pragma once

#include "compare/measures.h"

// Its rows are those of the run, not of a worker.
extern const struct analysis region_measures_analysis;
