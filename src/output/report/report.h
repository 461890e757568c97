// The page as one file. Its tables come first; the timeline gets the room that they leave.
#pragma once

#include "base/sink.h"
#include "output/page/tables.h"

#define REPORT_DEFAULT_BYTES ((size_t)25 * 1000 * 1000)

struct report_run {
    const char *name;
    const struct run *run; // null without a timeline
    int64_t start_ns;
    struct packed_run packed;
    VEC(size_t) telling; // its units, as indexes into the discovery's, those worth most to a reader first
    struct bytes focus;  // the step that all of its workers keep first
};

// It must not move after report_init.
struct report {
    struct heap heap;
    const char *title, *date; // borrowed; the date may be null
    size_t most_bytes;
    struct privacy privacy;
    VEC(struct report_run) runs;
    size_t opening_run; // the one that the page shows first
    const struct pipeline *pipeline;
    struct excerpt *excerpts; // by unit
    struct bundle bundle;

    // Set by report_finish.
    size_t dropped_table_count; // tables that keep only their merged rows
    size_t timeline_count, whole_count, part_count;
    size_t unread_count; // workers that could not be read again for their details
    const char *unread;  // the first one's file, and why
};

void report_init(struct report *report, const char *title, size_t most_bytes);
void report_deinit(struct report *report);
// Keeps the folders of the inputs out of the file, as report_init does the user's own.
void report_hide_inputs(struct report *report, const struct discovery *discovery);

// Either run the pipeline with page_requests and this listener, which adds every run with its timeline. The pipeline
// must outlive the report.
struct listener report_listen(struct report *report, const struct pipeline *pipeline);
// Or add runs without one, from results for those requests. The result holds until the next run is added; null when
// the heap fails.
struct report_run *report_add_run(struct report *report, const char *name, const struct run_result *result,
                                  struct crew *crew);

// Reads again the workers whose timelines there is room for, and settles what the file holds.
MUST_USE struct error *report_finish(struct report *report);
size_t report_bytes(const struct report *report);
void report_write(const struct report *report, struct sink *sink);
