// Lists threads from /proc/PID/task, and tells from their `sched` and `schedstat` files whether they are on a CPU.
#include "record/process/tasks.h"

#include "base/arith.h"
#include "base/sort.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// ---- CPU time

// A running thread's CPU time is brought up to date only at the kernel's own ticks, which are 10 ms apart at most.
enum { LAG_NS = 10000000 };

struct schedule {
    int64_t updated_ns; // by the clock of its CPU; for a thread that is off the CPU, when it left
    int64_t departures, arrivals, run_ns;
};

// The number on the line "KEY : 12.345678", without its point. Times have six decimals of a millisecond.
static int64_t sched_number(const char *text, const char *key)
{
    const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;
    if (!colon)
        return 0;
    char *rest;
    int64_t whole = strtoll(colon + 1, &rest, 10);
    return *rest == '.' ? whole * 1000000 + strtoll(rest + 1, NULL, 10) : whole;
}

static void pace_deinit(struct pace *pace)
{
    proc_file_close(&pace->sched_file);
    proc_file_close(&pace->schedstat_file);
}

// `schedstat` has the time on a CPU, the time waiting for one, and the arrivals; or zeros, if the kernel keeps none. It
// is read last, so that a switch between the two reads cannot give too many departures for the arrivals.
static bool read_schedule(struct pace *pace, int pid, int tid, struct schedule *schedule)
{
    char sched[4096], schedstat[96];
    if (!proc_file_read(&pace->sched_file, pid, tid, "sched", sched, sizeof sched) ||
        !proc_file_read(&pace->schedstat_file, pid, tid, "schedstat", schedstat, sizeof schedstat))
        return false;
    const char *last = strrchr(schedstat, ' ');
    *schedule = (struct schedule){.updated_ns = sched_number(sched, "\nse.exec_start "),
                                  .departures = sched_number(sched, "\nnr_switches "),
                                  .arrivals = last ? strtoll(last, NULL, 10) : 0,
                                  .run_ns = strtoll(schedstat, NULL, 10)};
    return schedule->arrivals > 0;
}

static bool kernel_shows_schedules(void)
{
    CLEANUP(pace_deinit) struct pace ours = {0};
    return read_schedule(&ours, getpid(), getpid(), &(struct schedule){0});
}

// A thread on a CPU has arrived once more than it has left. The kernel misses an arrival now and then, so the balance
// of a thread that is off the CPU is not always 0, and is learnt: it is the greatest that was seen, or one more than
// that of a thread whose CPU time grew while it never left.
static bool is_on_cpu(struct pace *pace, const struct schedule *now)
{
    int64_t balance = now->departures - now->arrivals;
    bool has_stayed_on = pace->has_begun && now->departures == pace->departures && now->run_ns > pace->run_ns;
    pace->off_cpu_balance = max_i64(pace->off_cpu_balance, balance + has_stayed_on);
    return balance < pace->off_cpu_balance;
}

// For a thread that waits for our own CPU: it left at the moment that we arrived.
static bool was_displaced_by_us(struct pace_tick *tick, const struct schedule *theirs)
{
    enum { SAME_MOMENT_NS = 10000 };
    char sched[4096];
    if (!tick->own_start_ns && proc_read_once(proc_open("thread-self/sched"), sched, sizeof sched))
        tick->own_start_ns = sched_number(sched, "\nse.exec_start ");
    return llabs(tick->own_start_ns - theirs->updated_ns) < SAME_MOMENT_NS;
}

// A tick that finds the thread running gives one sample, or more or none if the samples have strayed from its CPU time.
// What is owed for long counts as lost until it is paid, and is given up in the end, as later stacks cannot speak for
// it.
static int settle(struct pace *pace, struct pace_tick *tick, int64_t step_ns, bool is_running)
{
    enum { SLACKS_UNTIL_LOST = 5, SLACKS_UNTIL_GIVEN_UP = 25, MOST_SAMPLES = 10, MILLISECOND_NS = 1000000 };
    int64_t period_ns = tick->period_ns, slack_ns = LAG_NS + period_ns, count = 0;
    pace->credit_ns += step_ns;
    if (is_running && pace->credit_ns >= -slack_ns) {
        int64_t most = min_i64(2 + period_ns / MILLISECOND_NS, MOST_SAMPLES); // at a high rate, more ticks come soon
        count = min_i64(max_i64((pace->credit_ns - slack_ns) / period_ns, 1), most);
    }
    int64_t given_up = max_i64((pace->credit_ns - SLACKS_UNTIL_GIVEN_UP * slack_ns) / period_ns - count, 0);
    pace->credit_ns -= (count + given_up) * period_ns;
    int64_t overdue_count = max_i64(pace->credit_ns - SLACKS_UNTIL_LOST * slack_ns, 0) / period_ns;
    tick->lost_count += given_up + overdue_count - pace->overdue_count;
    pace->overdue_count = overdue_count;
    return (int)count;
}

// If our timer does not get us a CPU at once, the next tick of the scheduler may. Those fall on multiples of their
// period.
struct pace_tick pace_begin_tick(int64_t period_ns, int64_t woken_ns, int64_t now_ns)
{
    enum { PROMPT_NS = 100000 };
    struct timespec jiffy = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    bool is_timed = now_ns - woken_ns < PROMPT_NS || (jiffy.tv_nsec && now_ns % jiffy.tv_nsec < PROMPT_NS);
    return (struct pace_tick){period_ns, is_timed};
}

int pace_count_samples(struct pace *pace, struct pace_tick *tick, int pid, int tid, int cpu)
{
    struct schedule now;
    if (!read_schedule(pace, pid, tid, &now)) { // it has ended, or has never run, or the kernel does not tell
        tick->is_blind = tick->is_blind || !kernel_shows_schedules();
        return tick->is_blind;
    }
    int64_t step_ns = pace->has_begun ? max_i64(now.run_ns - pace->run_ns, 0) : 0;
    bool is_running = is_on_cpu(pace, &now);
    if (!is_running && cpu == sched_getcpu() && tick->is_timed && (step_ns || !pace->has_begun))
        is_running = was_displaced_by_us(tick, &now);
    pace->has_begun = true;
    pace->run_ns = now.run_ns;
    pace->departures = now.departures;
    return settle(pace, tick, step_ns, is_running);
}

// ---- Threads

static void close_task(struct task *task)
{
    proc_file_close(&task->stat_file);
    pace_deinit(&task->pace);
}

void tasks_deinit(struct tasks *tasks)
{
    VEC_EACH (task, &tasks->list)
        close_task(task);
    if (tasks->heap)
        vec_free(tasks->heap, &tasks->list);
}

static bool id_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int *)a < *(const int *)b;
}

static struct task open_task(int pid, int tid)
{
    int inner_tid = proc_status_number(pid, tid, "NSpid");
    return (struct task){tid, inner_tid ? inner_tid : tid};
}

void tasks_refresh(struct tasks *tasks)
{
    struct ids ids = {0};
    proc_list(tasks->heap, tasks->pid, &ids);
    vec_sort(tasks->heap, &ids, id_before, NULL);
    struct tasks fresh = {tasks->heap, tasks->pid};
    if (vec_reserve(tasks->heap, &fresh.list, ids.count + 1)) {
        VEC_EACH (tid, &ids) {
            struct task *known = tasks_find(tasks, *tid);
            fresh.list.items[fresh.list.count++] = known ? *known : open_task(tasks->pid, *tid);
            if (known)
                *known = (struct task){*tid}; // its files have moved
        }
        tasks_deinit(tasks);
        *tasks = fresh;
    }
    vec_free(tasks->heap, &ids);
}

static int compare_tid(const void *tid, const void *task)
{
    return compare_i64(*(const int *)tid, ((const struct task *)task)->tid);
}

struct task *tasks_find(const struct tasks *tasks, int tid)
{
    if (!tasks->list.count)
        return NULL;
    return bsearch(&tid, tasks->list.items, tasks->list.count, sizeof(struct task), compare_tid);
}

struct task *tasks_find_inner(const struct tasks *tasks, int inner_tid)
{
    struct task *same = tasks_find(tasks, inner_tid);
    if (same && same->inner_tid == inner_tid)
        return same;
    VEC_EACH (task, &tasks->list)
        if (task->inner_tid == inner_tid)
            return task;
    return NULL;
}

bool task_stat(const struct tasks *tasks, struct task *task, struct proc_stat *stat)
{
    char text[1024];
    return proc_file_read(&task->stat_file, tasks->pid, task->tid, "stat", text, sizeof text) &&
           proc_parse_stat(text, stat);
}
