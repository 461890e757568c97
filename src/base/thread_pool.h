// The program's threads. They take tasks first; one that has none joins a parallel job that is under way. So many files
// keep a thread each, and a single large file gets them all.
#pragma once

#include "base/error.h"

#include <stddef.h>

struct thread_pool;

// The caller owns a task, and keeps it until it has run.
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

// For reading files. Starts as many of `size` threads as the limits on address space, open files and threads leave room
// for. If that is none, tasks run on the thread that submits them. Fails if not even one file could be read.
MUST_USE struct error *thread_pool_create(size_t size, struct thread_pool **pool);
// For work that must not hold up the caller. Starts up to `size` threads, and fails if it can start none.
MUST_USE struct error *thread_pool_create_background(size_t size, struct thread_pool **pool);
// Waits for the tasks that were submitted. Accepts null.
void thread_pool_destroy(struct thread_pool *pool);
// At least 1.
size_t thread_pool_size(const struct thread_pool *pool);

// Tasks start in the order in which they were submitted.
void thread_pool_submit(struct thread_pool *pool, struct task *task);

// Calls work(argument) here, and on each thread that is or becomes idle meanwhile. `work` returns when there is nothing
// left for another thread to start; this returns when every call has. A null pool means the calling thread alone.
void parallel_run(struct thread_pool *pool, void (*work)(void *argument), void *argument);
// Calls each(argument, i) for every i below `count`, spread over threads in that way.
void parallel_for(struct thread_pool *pool, size_t count, void (*each)(void *argument, size_t index), void *argument);
