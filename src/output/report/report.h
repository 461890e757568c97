// The page as one file. Its tables come first; the timeline gets the room that they leave.
#pragma once

#include "base/outfile.h"
#include "output/page/tables.h"

#define REPORT_DEFAULT_BYTES ((size_t)25 * 1000 * 1000)

// What the file leaves out. Zeroed, it has credentials, users and private folders removed.
struct report_privacy {
    bool keeps_private, aliases_hosts, omits_arguments;
};

struct report_run {
    const char *name;
    const struct run *run; // null without a timeline
    int64_t start_ns;
    struct packed_run packed;
    const struct renaming *renaming; // of the texts of its tables; null if everything is kept
    VEC(size_t) ranked_inputs;       // its inputs, as indexes into the discovery's, those worth most to a reader first
    struct bytes focus;              // the step that all of its workers keep first
};

// It must not move after report_init.
struct report {
    struct heap heap;
    const char *title; // borrowed, until report_finish redacts it
    const char *date;  // borrowed; may be null
    size_t most_bytes;
    struct report_privacy privacy;
    // Workers are read side by side, so each extends `at_start` with only what it tells itself: the file must not
    // depend on which was first. `so_far` also has what the runs that are done have told.
    struct redactor at_start, so_far;
    struct redactor *of_inputs; // what each worker adds
    struct strpool run_names;
    VEC(struct report_run) runs;
    size_t expected_run_count;
    size_t opening_run; // the one that the page shows first
    const struct pipeline *pipeline;
    struct excerpt *excerpts; // by input
    struct bundle bundle;
    struct caveats caveats; // of the whole page
    VEC(struct unread_input {
        const struct run *run;
        struct caveat caveat;
    }) unread_inputs; // of runs that have not been added

    // Set by report_finish.
    struct removals removals;
    struct caveats omissions;   // what had no room, as messages for the terminal. The page has them too
    size_t dropped_table_count; // tables that keep only their merged rows
    size_t cut_table_count;     // those that keep only their first rows
    size_t timeline_count, whole_count, part_count;
    size_t unread_count; // workers that could not be read again for their details
    const char *unread;  // the first one's file, and why
};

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
// Call it with each worker before its run is added, so that the page can name a run of which nothing was read.
void report_note_worker(struct report *report, const struct worker_result *result);
// Adds a caveat to the whole page, with a redacted copy of its text. A null text adds none.
void report_add_caveat(struct report *report, enum caveat_level level, const char *text);
// Shows the warnings of every run so far above all of them, as the page compares them.
void report_share_caveats(struct report *report);
// Gives a run one more table.
void report_add_table(struct report *report, struct report_run *run, const struct table *table);

// Reads again the workers whose timelines there is room for, and settles what the file holds. Fails if the
// least that it can hold is too large.
MUST_USE struct error *report_finish(struct report *report);
size_t report_bytes(const struct report *report);
void report_write(const struct report *report, struct sink *sink);
