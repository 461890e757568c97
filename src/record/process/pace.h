// Keeps a thread's on-CPU samples in proportion to the CPU time that it gets.
//
// /proc says "running" also of a thread that waits for a CPU. On a busy machine, taking every such tick would count
// that wait, and count it all where the thread happened to be preempted.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Start one zeroed.
struct pace {
    int64_t run_ns, wait_ns;               // the scheduler's totals
    int64_t recent_run_ns, recent_wait_ns; // their growth, of which the older fades
    int64_t judged_ns;
    bool is_contended;
    int64_t credit_ns, still_ns; // CPU time that no sample stands for: in all, and since the thread last moved
    int64_t step_ns;             // that the last update added
    uint64_t last_state;
};

// Reads the scheduler's totals if they are needed. Returns whether the thread has to compete for its CPU: if it does
// not, every tick counts.
bool pace_update(struct pace *pace, int pid, int tid, int64_t now_ns);
// Whether a contended thread is due a sample. `state` is anything that changes when it runs.
bool pace_takes(struct pace *pace, int64_t period_ns, uint64_t state);
