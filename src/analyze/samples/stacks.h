// The tables of sampled weight by whole stack. `hot_path` is the way from the root that most of the weight takes.
#pragma once

#include "analyze/analysis.h"

#define HOT_PATH_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(depth, NUMBER, KEY, "Its place on the path, from 1 at the root.") \
    X(name, TEXT, SAME, "The function.") \
    X(self, COUNT, SUM, "The weight (samples, time or bytes) in this function itself, on this path.") \
    X(total, COUNT, SUM, "The weight in this function and its callees, on this path.") \
    X(total_pct, PERCENT, SAME, "`total` as a share of the run's total weight.") \
    X(unit, TEXT, SAME, "The unit of the weights: samples, ns, bytes or count.")

struct hot_path_row {
    HOT_PATH_COLUMNS(ROW_FIELD)
};

extern const struct analysis hot_path_analysis;

// Internal: the call tree of a run's samples, less the branches that are too light to matter. Heaviest first.
#define HEAVY_PATHS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "") \
    X(name, TEXT, SAME, "Its last, as it is spelled outside a path.") \
    X(caller, TEXT, SAME, "The one before, likewise.") \
    X(self, COUNT, SUM, "") \
    X(total, COUNT, SUM, "")

struct heavy_paths_row {
    HEAVY_PATHS_COLUMNS(ROW_FIELD)
};

extern const struct analysis heavy_paths_analysis;
