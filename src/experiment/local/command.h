// A command on this machine, timed from its start to its end. The processes that it leaves behind would slow later
// runs, so each is killed once its purpose is over.
#pragma once

#include "base/child.h"
#include "base/error.h"
#include "base/vec.h"

#include <sys/resource.h>
#include <sys/types.h>

// ---- What commands leave behind

struct process_ids {
    pid_t *items;
    size_t count, capacity;
};

// The process groups that are watched. The groups of subjects' `setup` follow these.
enum { GROUP_OF_COMMAND, GROUP_OF_PREPARE, GROUPS_OF_SETUP };

struct background {
    struct heap *heap;
    volatile pid_t *groups; // 0 where there is none; the guard sees this memory too
    size_t group_count;
    struct process_ids holders; // by group: see background_keep

    // A process that kills those groups if we end without having done so, as by SIGKILL.
    pid_t guard;
    int guard_fd;

    bool is_adopting;
    struct process_ids earlier; // our children when adopting began
    struct process_ids spared;  // orphans that were adopted, and are not ours to kill
};

// Start it zeroed. Closing kills all that is left.
MUST_USE struct error *background_open(struct background *background, struct heap *heap, size_t subject_count);
void background_close(struct background *background);

// Kills what was left running in one of the groups.
void background_kill(struct background *background, size_t slot);

// Waits for the orphans that have ended, as init would have. Says whether any in the command's group is still running.
bool background_reap(struct background *background, pid_t command);

// ---- Commands

// A profiler that must be there from a command's first instruction starts it through this.
struct launcher {
    // Sets the child's pid, and when its program was let go.
    struct error *(*start)(struct launcher *launcher, const struct child_plan *plan, struct child *child,
                           int64_t *start_ns);
    // The command has ended, and is about to be waited for.
    void (*finish)(struct launcher *launcher);
};

struct command_options {
    struct background *background;
    struct launcher *launcher; // may be null
    int64_t timeout_ns;        // may be 0
    size_t group;              // unless it is GROUP_OF_COMMAND, what the command leaves running is kept as that group
};

struct command_run {
    struct child child;
    struct command_options options;
    int64_t start_ns, end_ns, deadline_ns;
    bool has_ended, timed_out;

    // Once it has been waited for.
    int status; // as a shell gives it
    struct rusage usage;
    bool left_processes; // which were killed
};

MUST_USE struct error *command_start(struct command_run *run, const struct child_plan *plan,
                                     struct command_options options);
// Notes the time if it has ended, kills its group if its time is up, and brings `*next_ns` forward to when that is.
void command_watch(struct command_run *run, int64_t *next_ns);
// Kills it unless it has ended, and whatever it left running unless that is to be kept, and waits for it. It does
// nothing the second time.
void command_finish(struct command_run *run);
