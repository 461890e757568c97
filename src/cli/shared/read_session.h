// What every command that reads traces shares: its options, its warnings, and its verdict on the input.
#pragma once

#include "base/outfile.h"
#include "cli/shared/command.h"

extern const struct option_group read_session_options;

struct read_session {
    struct call *call;
    struct texts paths;
    struct selection selection;
    struct discovery discovery;
    struct pipeline pipeline;
    struct gzip_share gzip;
    struct json_shelf json_parsers;
    struct listener listener; // the command's

    size_t worker_count, unread_count; // with data, and without
    bool has_loss;
    bool is_repeat; // the input was read before, so its warnings have been given
    size_t warning_counts[NOTICE_KINDS];
};

// Checks the options and finds the runs. The session must not move afterwards; start it zeroed.
MUST_USE struct error *read_session_open(struct read_session *session, struct call *call, struct texts paths);
// The same, for a command whose answer from a saved run is for the selected workers alone, and so needs no note.
MUST_USE struct error *read_session_open_narrowed(struct read_session *session, struct call *call, struct texts paths);
void read_session_deinit(struct read_session *session);

// Runs the pipeline, with a progress bar and warnings. It fails if no file gave data. Under --strict a loss sets the
// call's status.
MUST_USE struct error *read_session_run(struct read_session *session, const struct request *requests,
                                        size_t request_count, struct listener listener);
// What read_session_run does before the pipeline, and after it.
void read_session_listen(struct read_session *session, struct listener listener);
MUST_USE struct error *read_session_conclude(struct read_session *session);
// For a command that reads by itself, what read_session_run does with each notice and at its end.
void read_session_notice(struct read_session *session, const struct notice *notice);
void read_session_judge_losses(struct read_session *session);

// The PATHs and the options that select among them, as words for a shell. `run`, if set, is selected too.
const char *read_session_selector(const struct read_session *session, const struct run *run);

// For a page, whose readers did not type the command: a sentence on the options that leave part of the input out. Null
// if there are none.
const char *read_session_selection(const struct read_session *session);

// The internal tables that commands request, which a saved run must hold too. It ends in null, or is null without
// memory.
const struct analysis *const *read_session_unlisted_analyses(struct heap *heap);
