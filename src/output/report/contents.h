// What a report holds while it is put together.
#pragma once

#include "output/page/tables.h"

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
