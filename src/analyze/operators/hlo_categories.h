// Time by kind of compiled op.
#pragma once

#include "analyze/operators/hlo_ops.h"

#define HLO_CATEGORIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(category, TEXT, KEY, "Such as `convolution`, `loop fusion` or `all-reduce`.") \
    HLO_FIGURE_COLUMNS(X)

struct hlo_categories_row {
    HLO_CATEGORIES_COLUMNS(ROW_FIELD)
};

extern const struct analysis hlo_categories_analysis;
