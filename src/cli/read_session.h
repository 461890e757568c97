// What every command that reads traces shares: its options, its warnings, and its verdict on the input.
#pragma once

#include "base/outfile.h"
#include "cli/settings.h"

extern const struct option_group reading_options;

struct reading {
    struct call *call;
    struct texts paths;
    struct selection selection;
    struct discovery discovery;
    struct pipeline pipeline;
    struct listener listener; // the command's

    size_t worker_count, unread_count; // with data, and without
    bool has_loss;
    bool is_repeat; // the input was read before, so its warnings have been given
    size_t warning_counts[NOTICE_KINDS];
};

// Checks the options and finds the runs. The reading must not move afterwards; start it zeroed.
MUST_USE struct error *reading_open(struct reading *reading, struct call *call, struct texts paths);
void reading_deinit(struct reading *reading);

// Runs the pipeline, with a progress bar and warnings. It fails if no file gave data. Under --strict a loss sets the
// call's status.
MUST_USE struct error *reading_run(struct reading *reading, const struct request *requests, size_t request_count,
                                   struct listener listener);
// What reading_run does before the pipeline, and after it.
void reading_listen(struct reading *reading, struct listener listener);
MUST_USE struct error *reading_conclude(struct reading *reading);
// For a command that reads by itself, what reading_run does with each notice and at its end.
void reading_notice(struct reading *reading, const struct notice *notice);
void reading_judge_losses(struct reading *reading);

// The PATHs and the options that select among them, as words for a shell. `run`, if set, is selected too.
const char *reading_selector(const struct reading *reading, const struct run *run);

// The internal tables that commands request, which a saved run must hold too. It ends in null, or is null without
// memory.
const struct analysis *const *reading_unlisted_analyses(struct heap *heap);
