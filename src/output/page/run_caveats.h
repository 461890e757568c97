// Finds in a run's tables what qualifies its figures, for the page to show above every view.
#pragma once

#include "output/caveats.h"
#include "pipeline/pipeline.h"
#include "pipeline/redact/tables.h"

// `result` is for `requests`. Names are as `renaming`, which may be null, makes them; the rest of each text is not yet
// redacted. `verdicts` gets rows if the run has an experiment, and lives on the heap of `caveats`.
void run_caveats_gather(const struct run_result *result, const struct request *requests, size_t request_count,
                        const struct renaming *renaming, struct caveats *caveats, struct table *verdicts);
