// The processes that local commands leave behind. They would slow later runs, so each is killed once its purpose is
// over.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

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

// The command that led `group` has been waited for. What it left running stays until background_kill.
void background_keep(struct background *background, size_t slot, pid_t group);
void background_kill(struct background *background, size_t slot);

// On Linux, processes that lose their parent from now on become our children, also those that left their group.
void background_adopt(struct background *background);
// Waits for the orphans that have ended, as init would have. Says whether any in the command's group is still running.
bool background_reap(struct background *background, pid_t command);
// Kills the orphans and their descendants, waits until they are gone, and stops adopting.
void background_kill_orphans(struct background *background, bool *had_orphans);
