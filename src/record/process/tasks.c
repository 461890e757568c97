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

struct sched_stats {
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

static void cpu_account_deinit(struct cpu_account *cpu_account)
{
    proc_file_close(&cpu_account->sched_file);
    proc_file_close(&cpu_account->schedstat_file);
}

// `schedstat` has the time on a CPU, the time waiting for one, and the arrivals; or zeros, if the kernel keeps none. It
// is read last, so that a switch between the two reads cannot give too many departures for the arrivals.
static bool read_schedule(struct cpu_account *cpu_account, int pid, int tid, struct sched_stats *schedule)
{
    char sched[4096], schedstat[96];
    if (!proc_file_read(&cpu_account->sched_file, pid, tid, "sched", sched, sizeof sched) ||
        !proc_file_read(&cpu_account->schedstat_file, pid, tid, "schedstat", schedstat, sizeof schedstat))
        return false;
    const char *last = strrchr(schedstat, ' ');
    *schedule = (struct sched_stats){.updated_ns = sched_number(sched, "\nse.exec_start "),
                                     .departures = sched_number(sched, "\nnr_switches "),
                                     .arrivals = last ? strtoll(last, NULL, 10) : 0,
                                     .run_ns = strtoll(schedstat, NULL, 10)};
    return schedule->arrivals > 0;
}

static bool kernel_shows_schedules(void)
{
    CLEANUP(cpu_account_deinit) struct cpu_account ours = {0};
    return read_schedule(&ours, getpid(), getpid(), &(struct sched_stats){0});
}

// A thread on a CPU has arrived once more than it has left. The kernel misses an arrival now and then, so the balance
// of a thread that is off the CPU is not always 0, and is learnt: it is the greatest that was seen, or one more than
// that of a thread whose CPU time grew while it never left.
static bool is_on_cpu(struct cpu_account *cpu_account, const struct sched_stats *now)
{
    int64_t balance = now->departures - now->arrivals;
    bool has_stayed_on =
        cpu_account->has_begun && now->departures == cpu_account->departures && now->run_ns > cpu_account->run_ns;
    cpu_account->off_cpu_balance = max_i64(cpu_account->off_cpu_balance, balance + has_stayed_on);
    return balance < cpu_account->off_cpu_balance;
}

// For a thread that waits for our own CPU: it left at the moment that we arrived.
static bool was_displaced_by_us(struct cpu_tick *tick, const struct sched_stats *theirs)
{
    enum { SAME_MOMENT_NS = 10000 };
    char sched[4096];
    if (!tick->own_start_ns && proc_read_once(proc_open("thread-self/sched"), sched, sizeof sched))
        tick->own_start_ns = sched_number(sched, "\nse.exec_start ");
    return llabs(tick->own_start_ns - theirs->updated_ns) < SAME_MOMENT_NS;
}

// Turns the thread's unsampled CPU time into samples. A tick that finds it running gives one, or more or none if its
// samples have strayed from its CPU time. Time that stays unsampled for long counts as lost until samples make up for
// it, and is finally dropped, as later stacks say nothing about it.
static int count_due_samples(struct cpu_account *cpu_account, struct cpu_tick *tick, int64_t step_ns, bool is_running)
{
    enum { SLACKS_UNTIL_LOST = 5, SLACKS_UNTIL_GIVEN_UP = 25, MOST_SAMPLES = 10, MILLISECOND_NS = 1000000 };
    int64_t period_ns = tick->period_ns, slack_ns = LAG_NS + period_ns, count = 0;
    cpu_account->credit_ns += step_ns;
    if (is_running && cpu_account->credit_ns >= -slack_ns) {
        int64_t most = min_i64(2 + period_ns / MILLISECOND_NS, MOST_SAMPLES); // at a high rate, more ticks come soon
        count = min_i64(max_i64((cpu_account->credit_ns - slack_ns) / period_ns, 1), most);
    }
    int64_t given_up = max_i64((cpu_account->credit_ns - SLACKS_UNTIL_GIVEN_UP * slack_ns) / period_ns - count, 0);
    cpu_account->credit_ns -= (count + given_up) * period_ns;
    int64_t overdue_count = max_i64(cpu_account->credit_ns - SLACKS_UNTIL_LOST * slack_ns, 0) / period_ns;
    tick->lost_count += given_up + overdue_count - cpu_account->overdue_count;
    cpu_account->overdue_count = overdue_count;
    return (int)count;
}

// If our timer does not get us a CPU at once, the next tick of the scheduler may. Those fall on multiples of their
// period.
struct cpu_tick cpu_tick_begin(int64_t period_ns, int64_t woken_ns, int64_t now_ns)
{
    enum { PROMPT_NS = 100000 };
    struct timespec jiffy = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    bool is_timed = now_ns - woken_ns < PROMPT_NS || (jiffy.tv_nsec && now_ns % jiffy.tv_nsec < PROMPT_NS);
    return (struct cpu_tick){period_ns, is_timed};
}

int cpu_account_count_samples(struct cpu_account *cpu_account, struct cpu_tick *tick, int pid, int tid, int cpu)
{
    struct sched_stats now;
    if (!read_schedule(cpu_account, pid, tid, &now)) { // it has ended, or has never run, or the kernel does not tell
        tick->is_blind = tick->is_blind || !kernel_shows_schedules();
        return tick->is_blind;
    }
    int64_t step_ns = cpu_account->has_begun ? max_i64(now.run_ns - cpu_account->run_ns, 0) : 0;
    bool is_running = is_on_cpu(cpu_account, &now);
    if (!is_running && cpu == sched_getcpu() && tick->is_timed && (step_ns || !cpu_account->has_begun))
        is_running = was_displaced_by_us(tick, &now);
    cpu_account->has_begun = true;
    cpu_account->run_ns = now.run_ns;
    cpu_account->departures = now.departures;
    return count_due_samples(cpu_account, tick, step_ns, is_running);
}

// ---- Threads

static void close_task(struct proc_task *task)
{
    proc_file_close(&task->stat_file);
    cpu_account_deinit(&task->cpu_account);
}

void tasks_deinit(struct proc_tasks *tasks)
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

static struct proc_task open_task(int pid, int tid)
{
    int inner_tid = proc_status_number(pid, tid, "NSpid");
    return (struct proc_task){tid, inner_tid ? inner_tid : tid};
}

void tasks_refresh(struct proc_tasks *tasks)
{
    struct ids ids = {0};
    proc_list(tasks->heap, tasks->pid, &ids);
    vec_sort(tasks->heap, &ids, id_before, NULL);
    struct proc_tasks fresh = {tasks->heap, tasks->pid};
    if (vec_reserve(tasks->heap, &fresh.list, ids.count + 1)) {
        VEC_EACH (tid, &ids) {
            struct proc_task *known = tasks_find(tasks, *tid);
            fresh.list.items[fresh.list.count++] = known ? *known : open_task(tasks->pid, *tid);
            if (known)
                *known = (struct proc_task){*tid}; // its files have moved
        }
        tasks_deinit(tasks);
        *tasks = fresh;
    }
    vec_free(tasks->heap, &ids);
}

static int compare_tid(const void *tid, const void *task)
{
    return compare_i64(*(const int *)tid, ((const struct proc_task *)task)->tid);
}

struct proc_task *tasks_find(const struct proc_tasks *tasks, int tid)
{
    if (!tasks->list.count)
        return NULL;
    return bsearch(&tid, tasks->list.items, tasks->list.count, sizeof(struct proc_task), compare_tid);
}

struct proc_task *tasks_find_inner(const struct proc_tasks *tasks, int inner_tid)
{
    struct proc_task *same = tasks_find(tasks, inner_tid);
    if (same && same->inner_tid == inner_tid)
        return same;
    VEC_EACH (task, &tasks->list)
        if (task->inner_tid == inner_tid)
            return task;
    return NULL;
}

bool task_stat(const struct proc_tasks *tasks, struct proc_task *task, struct proc_stat *stat)
{
    char text[1024];
    return proc_file_read(&task->stat_file, tasks->pid, task->tid, "stat", text, sizeof text) &&
           proc_parse_stat(text, stat);
}
