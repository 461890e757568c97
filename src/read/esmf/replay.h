// Enter and exit events, replayed on a stack: they give spans, and the totals that a stream lacks. Private to this
// folder.
#pragma once

#include "read/esmf/names.h"

// Start with the first four fields.
struct replay {
    struct region_names *names;
    uint32_t track;
    bool gives_spans, gives_totals; // only the second gives notices, which so never depend on the command

    uint32_t categories[2]; // of a user's region and of a phase, once used
    VEC(struct open_call) stack;
};

// The region may be null.
void replay_enter(struct replay *replay, struct region *region, const struct ctf_event *event);
void replay_exit(struct replay *replay, struct region *region, const struct ctf_event *event);
// Closes what is still open, and returns the innermost of those paths, or 0.
uint32_t replay_finish(struct replay *replay, int64_t time_ns);
