// What the page says of an experiment in words, which are those of its summary.
#pragma once

#include "output/caveats.h"
#include "table/table.h"

struct experiment_tables {
    const struct table *runs, *metrics, *comparisons, *causes;
};

// Adds what may mislead to `caveats`, and starts `verdicts` on the same heap.
void experiment_describe(struct experiment_tables tables, struct caveats *caveats, struct table *verdicts);
