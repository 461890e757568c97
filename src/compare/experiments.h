// What changed from one experiment to another: each subject's metrics, judged as an experiment judges its subjects.
#pragma once

#include "analyze/tables/comparisons.h"
#include "pipeline/pipeline.h"

// Start as `{.keys.heap = heap}`. It lives on that heap.
struct experiment_diff {
    struct strpool keys;
    struct strpool tried; // the subjects that were run afterwards
    VEC(struct paired_series) series;
    int side; // the one that is being read: 0 before, 1 after
};

// What to ask of the pipeline for one side, and the listener that takes it.
extern const struct request experiment_diff_request;
struct listener experiment_diff_listener(struct experiment_diff *diff, int side);

// Makes a table of `comparisons`, with the largest growth first. Returns how many series only one side has.
size_t experiment_diff_compare(struct experiment_diff *diff, struct table *comparisons);

// The same rows with a `name`, as `diff` prints them.
extern const struct table_decl experiment_diff_decl;
void experiment_diff_add_rows(const struct table *comparisons, struct table *rows);
// A subject of which every run failed afterwards, or null.
const char *experiment_diff_missing_subject(const struct experiment_diff *diff);
