// The kernel's threads of one process, with their status files kept open, and the CPU time that each has used.
#pragma once

#include "record/process/procfs.h"

// ---- CPU time
//
// Decides which ticks give a thread an on-CPU sample, so that its samples fall where it uses CPU time, and add up to
// that time.
//
// /proc says "running" also of a thread that waits for a CPU. Such a thread stands in the call that it has just woken
// from, or in the one that woke its rival, and on a busy machine it stands there longer than it runs. So a tick counts
// only if the scheduler's figures show that the thread is on a CPU, or was until our own waking displaced it.

// What is known of one tick.
struct cpu_tick {
    int64_t period_ns;
    bool is_timed; // a clock gave us our CPU, and not something that the program did, such as to wake another thread
    int64_t own_start_ns; // when we got our CPU, by the scheduler's clock; 0 until it is needed
    int64_t lost_count;   // the change in the periods of CPU time that no tick found
    bool is_blind;        // the kernel does not show the scheduler's figures, so the tick counted for a ready thread
};

// One thread's CPU time, and how much of it its samples stand for. Start one zeroed.
struct cpu_account {
    struct proc_file sched_file, schedstat_file;
    bool has_begun;
    int64_t run_ns, departures; // the scheduler's totals at the last tick
    int64_t off_cpu_balance;    // departures from a CPU less arrivals on one, while it is on none
    int64_t credit_ns;          // CPU time that no sample stands for yet
    int64_t overdue_count;      // periods of that, which have been reported as lost
};

// `woken_ns` is when our sleep was to end, and `now_ns` when we ran again.
struct cpu_tick cpu_tick_begin(int64_t period_ns, int64_t woken_ns, int64_t now_ns);
// How many samples the present stack of a thread in state R stands for. `cpu` is the one that it is on, or waits for.
int cpu_account_count_samples(struct cpu_account *cpu_account, struct cpu_tick *tick, int pid, int tid, int cpu);

// ---- Threads

struct proc_task {
    int tid;
    int inner_tid; // as the process itself knows it: in a container, another number
    struct proc_file stat_file;
    struct cpu_account cpu_account; // the caller's
};

// Start one as `{.heap = heap, .pid = pid}`.
struct proc_tasks {
    struct heap *heap;
    int pid;
    VEC(struct proc_task) list; // in order of tid
};

void tasks_deinit(struct proc_tasks *tasks);
// Lists the threads again. Pointers to them do not survive it.
void tasks_refresh(struct proc_tasks *tasks);
// Both give null for a thread that was not there at the last refresh.
struct proc_task *tasks_find(const struct proc_tasks *tasks, int tid);
struct proc_task *tasks_find_inner(const struct proc_tasks *tasks, int inner_tid);
// False if the thread has ended.
bool task_stat(const struct proc_tasks *tasks, struct proc_task *task, struct proc_stat *stat);
