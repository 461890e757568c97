// The kernel's threads of one process, with their status files kept open. Start one as `{.heap = heap, .pid = pid}`.
#pragma once

#include "record/process/pace.h"
#include "record/process/procfs.h"

struct task {
    int tid;
    int inner_tid; // as the process itself knows it: in a container, another number
    struct proc_file stat_file;
    struct pace pace; // the caller's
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
struct task *tasks_find(const struct tasks *tasks, int tid);
struct task *tasks_find_inner(const struct tasks *tasks, int inner_tid);
// False if the thread has ended.
bool task_stat(const struct tasks *tasks, struct task *task, struct proc_stat *stat);
