// The page as one file. Its tables come first; the timeline gets the room that they leave.
#pragma once

#include "base/outfile.h"
#include "output/report/caveats.h"

#define REPORT_DEFAULT_BYTES ((size_t)25 * 1000 * 1000)

void report_init(struct report *report, const char *title, size_t most_bytes, struct report_privacy privacy);
void report_deinit(struct report *report);
// Keeps the folders of the inputs out of the file, as report_init does the user's own. Call it before adding a run.
void report_hide_inputs(struct report *report, const struct discovery *discovery);

// Either run the pipeline with this listener and then these requests, which add every run with its timeline. The
// pipeline gets `terms` among its settings, and must outlive the report.
struct listener report_listen(struct report *report, struct pipeline *pipeline);
const struct request *report_requests(struct report *report, size_t *count);
// Or add runs without one, from results for page_requests. `side`, if set, is put before the run's name. The result
// holds until the next run is added; null when the heap fails.
struct report_run *report_add_run(struct report *report, const char *side, const struct run_result *result,
                                  struct thread_pool *pool);
// Gives a run one more table.
void report_add_table(struct report *report, struct report_run *run, const struct table *table);

// Reads again the workers whose timelines there is room for, and settles what the file holds. Fails if the
// least that it can hold is too large.
MUST_USE struct error *report_finish(struct report *report);
size_t report_bytes(const struct report *report);
void report_write(const struct report *report, struct sink *sink);
