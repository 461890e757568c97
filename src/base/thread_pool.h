// The program's threads. They take tasks first; one that has none joins whatever work is being shared. So many files
// keep a thread each, and a single large file gets them all.
#pragma once

#include "base/error.h"

#include <stddef.h>

struct crew;

// The caller owns a task, and keeps it until it has run.
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

// For reading files. Starts as many of `size` threads as the limits on address space, open files and threads leave room
// for. If that is none, tasks run on the thread that submits them. Fails if not even one file could be read.
MUST_USE struct error *crew_create(size_t size, struct crew **crew);
// For work that must not hold up the caller. Starts up to `size` threads, and fails if it can start none.
MUST_USE struct error *crew_create_background(size_t size, struct crew **crew);
// Waits for the tasks that were submitted. Accepts null.
void crew_destroy(struct crew *crew);
// At least 1.
size_t crew_size(const struct crew *crew);

// Tasks start in the order in which they were submitted.
void crew_submit(struct crew *crew, struct task *task);

// Calls work(argument) here, and on each thread that is or becomes idle meanwhile. `work` returns when there is nothing
// left for another thread to start; this returns when every call has. A null crew means the calling thread alone.
void crew_share(struct crew *crew, void (*work)(void *argument), void *argument);
// Calls each(argument, i) for every i below `count`, shared in that way.
void crew_for(struct crew *crew, size_t count, void (*each)(void *argument, size_t index), void *argument);
