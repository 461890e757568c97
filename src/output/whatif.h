// The answer of `whatif` for people: a few lines for a run, or a row in a list of many.
#pragma once

#include "analyze/coupled/split.h"
#include "output/grid.h"
#include "table/table.h"

// One run's rows of the tables in analyze/replay/whatif.h.
struct whatif_result {
    const char *run_name;
    const struct table *steps, *facts;
};

// Why it is no answer. All that follows needs a result that has passed this.
MUST_USE struct error *whatif_check(struct whatif_result result);

struct mean_step {
    int64_t before_ns, after_ns, most_workers;
};

// Over the counted steps of all workers, as the findings take it.
struct mean_step whatif_mean_step(const struct table *steps);

void whatif_write(struct whatif_result result, struct style style, struct buffer *out);

void whatif_write_split(const char *run_name, const struct split *split, struct style style, struct buffer *out);

void whatif_start_list(struct grid *grid);
void whatif_add_to_list(struct grid *grid, struct whatif_result result);

// A sentence on how many of the waits on the replayed path are inferred. Returns whether any are.
bool whatif_add_inference(struct buffer *out, const struct table *facts);
