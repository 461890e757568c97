#include "record/process/pace.h"

#include "base/arith.h"
#include "record/process/procfs.h"

#include <stdlib.h>

// A running thread's CPU time is brought up to date only at the kernel's own ticks, which are 10 ms apart at most.
enum { LAG_NS = 10000000, JUDGING_NS = 100000000 };

bool pace_update(struct pace *pace, int pid, int tid, int64_t now_ns)
{
    bool is_due = now_ns - pace->judged_ns >= JUDGING_NS;
    if (!is_due && !pace->is_contended)
        return false;
    char text[96], *rest;
    proc_read_once(proc_open("%d/task/%d/schedstat", pid, tid), text, sizeof text);
    int64_t run_ns = strtoll(text, &rest, 10), wait_ns = strtoll(rest, NULL, 10); // zeros if the kernel keeps none
    pace->step_ns = pace->is_contended ? run_ns - pace->run_ns : 0;
    pace->recent_run_ns += run_ns - pace->run_ns;
    pace->recent_wait_ns += wait_ns - pace->wait_ns;
    pace->run_ns = run_ns;
    pace->wait_ns = wait_ns;
    // A wait is added only when it ends, so the verdict rests on the last few tenths of a second that were added.
    while (pace->recent_run_ns + pace->recent_wait_ns > 5 * (int64_t)JUDGING_NS) {
        pace->recent_run_ns /= 2;
        pace->recent_wait_ns /= 2;
    }
    pace->judged_ns = now_ns;
    return pace->is_contended = pace->recent_wait_ns > pace->recent_run_ns / 10;
}

// A thread that has moved has run, and may borrow against the lag. One that has not is either waiting or deep in C, and
// only its CPU time can tell.
bool pace_takes(struct pace *pace, int64_t period_ns, uint64_t state)
{
    int64_t slack_ns = LAG_NS + period_ns;
    bool has_moved = state != pace->last_state;
    pace->last_state = state;
    pace->credit_ns = min_i64(pace->credit_ns + pace->step_ns, 50 * slack_ns);
    pace->still_ns = has_moved ? 0 : min_i64(pace->still_ns + pace->step_ns, 2 * slack_ns);
    if (has_moved ? pace->credit_ns < -slack_ns : pace->still_ns < period_ns)
        return false;
    pace->credit_ns = max_i64(pace->credit_ns - period_ns, -2 * slack_ns);
    pace->still_ns -= has_moved ? 0 : period_ns;
    return true;
}
