// A command on this machine, timed from its start to its end.
#pragma once

#include "base/child.h"
#include "experiment/local/background.h"

#include <sys/resource.h>

// A profiler that must be there from a command's first instruction starts it through this.
struct launcher {
    // Sets the child's pid, and when its program was let go.
    struct error *(*start)(struct launcher *launcher, const struct child_plan *plan, struct child *child,
                           int64_t *start_ns);
    // The command has ended, and is about to be waited for.
    void (*finish)(struct launcher *launcher);
};

struct command_terms {
    struct background *background;
    struct launcher *launcher; // may be null
    int64_t timeout_ns;        // may be 0
    size_t group;              // unless it is GROUP_OF_COMMAND, what the command leaves running is kept as that group
};

struct command_run {
    struct child child;
    struct command_terms terms;
    int64_t start_ns, end_ns, deadline_ns;
    bool has_ended, timed_out;

    // Once it has been waited for.
    int status; // as a shell gives it
    struct rusage usage;
    bool left_processes; // which were killed
};

MUST_USE struct error *command_start(struct command_run *run, const struct child_plan *plan,
                                     struct command_terms terms);
// Notes the time if it has ended, kills its group if its time is up, and brings `*next_ns` forward to when that is.
void command_watch(struct command_run *run, int64_t *next_ns);
// Kills it unless it has ended, and whatever it left running unless that is to be kept, and waits for it. It does
// nothing the second time.
void command_finish(struct command_run *run);
