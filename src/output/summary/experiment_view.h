// What an experiment's summary says, whether as text, as Markdown or on the page. Private to this folder.
#pragma once

#include "analyze/trials/comparisons.h"
#include "output/summary/sections.h"
#include "output/verdicts.h"

enum { MOST_CAUSES = 5 };

#define NOTHING_MEASURED "No profiler gave a value, so there is nothing to compare."

// The rows of `comparisons` for one subject, browser and device against one baseline.
struct verdict_group {
    VEC(const struct comparisons_row *) rows;
};

// All of it lives on the summary's heap.
struct experiment_view {
    struct summary *summary;
    void (*add_name)(struct buffer *out, struct bytes name); // how a name is written within a sentence
    const struct table *runs, *metrics, *comparisons, *causes;
    bool many_devices, many_browsers;
    struct strpool leading;    // the profiler and name of each profiler's first metric
    struct strpool parameters; // their names
    VEC(struct verdict_group) groups;
};

void view_init(struct experiment_view *view, struct summary *summary, void (*add_name)(struct buffer *, struct bytes));

bool view_is_condition(const struct table *table, int64_t profiler);
bool view_leads(const struct experiment_view *view, const struct table *table, int64_t profiler, int64_t metric);
bool view_differs(const struct experiment_view *view, const struct comparisons_row *row);
// A subject, with its browser and device if there are several.
const char *view_name(const struct experiment_view *view, const struct table *table, int64_t subject, int64_t browser,
                      int64_t device);
// What stands for the row's subject beside the columns of its parameters, and its value in one of those.
const char *view_command(const struct experiment_view *view, const struct metrics_row *row);
struct bytes view_parameter(const struct experiment_view *view, const struct metrics_row *row, size_t index);

// The numbers of subjects, runs and failures.
void view_add_counts(const struct experiment_view *view, const char *separator, struct buffer *out);
// The rows of `metrics` that are no conditions.
size_t view_outcome_count(const struct experiment_view *view);

struct sentences {
    const char **items;
    size_t count, capacity;
};

// What the row is compared with, named as view_name does.
const char *view_baseline(const struct experiment_view *view, const struct comparisons_row *row);
// Whether a row of the group is worth a sentence, and that sentence.
bool view_is_told(const struct experiment_view *view, const struct verdict_group *group,
                  const struct comparisons_row *row);
const char *view_verdict(const struct experiment_view *view, const struct comparisons_row *row);
// Each is a sentence, or null.
const char *view_least_time(const struct experiment_view *view);
const char *view_too_few_runs(const struct experiment_view *view);
// All of those.
struct sentences view_verdicts(const struct experiment_view *view);
// What may mislead, from the gravest.
struct sentences view_cautions(const struct experiment_view *view);

// The group's verdict that causes could explain, or null.
const struct comparisons_row *view_explained(const struct experiment_view *view, const struct verdict_group *group);
// The causes that point the way of the verdict, from the largest. Returns how many.
size_t view_causes(const struct experiment_view *view, const struct comparisons_row *verdict,
                   const struct causes_row *causes[MOST_CAUSES]);
