// The kernel's threads of one process, with their status files kept open. Start one as `{.heap = heap, .pid = pid}`.
#pragma once

#include "record/process/procfs.h"

struct task {
    int tid;
    int inner_tid; // as the process itself knows it: in a container, another number
    int stat_fd;   // or -1, if we have too many files open
};

struct tasks {
    struct heap *heap;
    int pid;
    VEC(struct task) list; // in order of tid
};

void tasks_deinit(struct tasks *tasks);
// Lists the threads again. Pointers to them do not survive it.
void tasks_refresh(struct tasks *tasks);
// Both give null for a thread that was not there at the last refresh.
const struct task *tasks_find(const struct tasks *tasks, int tid);
const struct task *tasks_find_inner(const struct tasks *tasks, int inner_tid);
// False if the thread has ended.
bool task_stat(const struct tasks *tasks, const struct task *task, struct proc_stat *stat);
