#include "analyze/tables/functions.h"

static const struct column columns[] = {FUNCTIONS_COLUMNS(COLUMN)};

const struct analysis functions_analysis = {
    .table = {"functions", "Weight by function, in sampled stacks.", TABLE_COLUMNS(columns), .largest_first = "self",
              .when_empty = "stack samples"},
    .across_workers = true,
};
