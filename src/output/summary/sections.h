// What the sections of the summary share. A section writes nothing if its tables have no rows. Private to this folder.
#pragma once

#include "output/figures.h"
#include "output/grid.h"
#include "pipeline/pipeline.h"

struct suggestion {
    const char *command, *purpose;
    const char *caveat; // how its figures differ from the summary's, or null. Unlike the purpose, it is always shown
};

struct summary {
    const struct run_result *result;
    const struct request *requests; // one for each of the result's tables
    size_t request_count;
    struct style style;
    const char *selector;
    struct heap *heap;
    struct buffer *out;
    struct buffer cell; // for text on its way to a grid
    VEC(struct suggestion) suggestions;
};

// It must be among summary_requests.
const struct table *summary_table(const struct summary *summary, const struct analysis *analysis,
                                  enum delivery delivery);
// A blank line, the title, and a quieter remark, which may be empty.
void summary_heading(struct summary *summary, const char *title, const char *remark);
struct grid summary_grid(const struct summary *summary);
// Lists `tracelode <command> <this run> <options>` at the end.
void summary_suggest(struct summary *summary, const char *command, const char *options, const char *purpose);

// Each adds a cell.
void summary_duration(struct summary *summary, struct grid *grid, int64_t ns);
void summary_share(struct summary *summary, struct grid *grid, int64_t part, int64_t whole);
void summary_bar(struct summary *summary, struct grid *grid, int64_t part, int64_t whole);

// An experiment has a headline of its own, and nothing for the other sections.
bool summary_is_experiment(const struct summary *summary);
void summary_experiment(struct summary *summary);
void summary_experiment_markdown(struct summary *summary);

// Whether the run marks steps. If not, its whole trace is the one step that the figures are of.
bool summary_has_steps(const struct summary *summary);

// A table of the `count` rows that have the most in the column, in that order.
struct table summary_largest(const struct summary *summary, const struct table *table, const char *column,
                             size_t count);

// A build's own sections say more than a list of spans.
bool summary_is_build(const struct summary *summary);
// Whether spans have telling arguments; and the cell with the one that has most of a name's self time.
bool summary_has_details(const struct summary *summary);
void summary_add_detail(struct summary *summary, struct grid *grid, struct bytes name, int64_t self_ns);

void summary_builds(struct summary *summary);
void summary_long_tasks(struct summary *summary);
void summary_hangs(struct summary *summary);
void summary_serving(struct summary *summary);
void summary_steps(struct summary *summary);
void summary_coupled(struct summary *summary);
void summary_devices(struct summary *summary);
void summary_utilisation(struct summary *summary);
void summary_kernel_classes(struct summary *summary);
void summary_tops(struct summary *summary);
void summary_stacks(struct summary *summary);
