// Sampling by the clock. We read Ruby and Python stacks ourselves at every tick, and native ones too for wall time.
// Native code that is on a CPU is sampled by the kernel, and we only collect what it took.
#include "base/arith.h"
#include "base/machine.h"
#include "record/native/unwind.h"
#include "record/process/launch.h"
#include "record/session/session.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// ---- Ticks

static void sample_ruby(struct session *session, struct session_target *target, int64_t now_ns,
                        struct cpu_tick *cpu_tick)
{
    if (!target_list_ruby(target, now_ns))
        return;
    struct ruby *ruby = target->ruby;
    bool may_refresh = true;
    VEC_EACH (thread, &ruby->threads) {
        struct proc_task *task = target_task_of(target, thread, &may_refresh);
        struct proc_stat stat = {.state = 'S', .cpu = -1}; // for one that waits without a kernel thread
        if (task && !task_stat(&target->tasks, task, &stat))
            continue;
        int count = 1;
        if (session->config.trigger == ON_CPU)
            count = task && stat.state == 'R'
                        ? cpu_account_count_samples(&task->cpu_account, cpu_tick, target->pid, task->tid, stat.cpu)
                        : 0;
        if (count && !ruby_read_stack(ruby, thread)) {
            session->counts.lost += count;
            continue;
        }
        for (; count && ruby->stack.count; count--)
            session_emit(session, &(struct live_stack){now_ns, target->pid, task ? task->tid : 0, stat.cpu, stat.state,
                                                       stat.name, ruby->stack.items, ruby->stack.count});
    }
}

static void sample_native(struct session *session, struct session_target *target, int64_t now_ns)
{
    struct stack_reader *stack_reader = &target->stack_reader;
    if (!CAN_UNWIND)
        session_fail_native(session, error_new("native code that is off the CPU can be sampled only on x86-64"));
    if (!CAN_UNWIND || !session_can_name_native(session))
        return;
    tasks_refresh(&target->tasks);
    // Naming a stack may run keep_up, which may list the tasks again, and find that the process is native no more.
    for (size_t i = 0; i < target->tasks.list.count && target->kind == TARGET_NATIVE; i++) {
        int tid = target->tasks.list.items[i].tid;
        struct proc_stat stat;
        if (!task_stat(&target->tasks, &target->tasks.list.items[i], &stat) || stat.state == 'Z' || stat.state == 'X')
            continue;
        int code = stack_reader_take(stack_reader, tid, (struct while_still){0});
        if (!code)
            session_emit(session, &(struct live_stack){now_ns, target->pid, tid, stat.cpu, stat.state, stat.name,
                                                       stack_reader->frames.items, stack_reader->frames.count,
                                                       !stack_reader->callchain.is_whole});
        if (!code || code == ESRCH || !proc_read_stat(target->pid, tid, &stat) || stat.state == 'Z')
            continue;
        session->counts.lost++;
        if (code == EPERM && !session->counts.taken && !session->native_failure)
            session_fail_native(session, proc_trace_refusal(target->pid, tid, code));
    }
}

static bool is_ticked(const struct session *session, const struct session_target *target)
{
    // A command is native for a moment, until the dynamic linker has loaded its interpreter.
    bool is_settled = !session->launch || session->config.native || target->check_count > 4;
    return target_is_interpreted(target) ||
           (target->kind == TARGET_NATIVE && session->config.trigger != ON_CPU && is_settled);
}

static void tick_interpreters(struct session *session, int64_t woken_ns, int64_t now_ns)
{
    struct cpu_tick cpu_tick = cpu_tick_begin(session->config.period_ns, woken_ns, now_ns);
    VEC_EACH (target, &session->targets) {
        if ((*target)->kind == TARGET_RUBY)
            sample_ruby(session, *target, now_ns, &cpu_tick);
        else if ((*target)->kind == TARGET_PYTHON)
            session_sample_python(session, *target, now_ns, &cpu_tick);
    }
    session_sample_restless(session, now_ns);
    session->counts.lost += cpu_tick.lost_count;
    session->is_blind_to_waits |= cpu_tick.is_blind;
}

static void tick(struct session *session, int64_t woken_ns, int64_t now_ns)
{
    tick_interpreters(session, woken_ns, now_ns);
    for (size_t i = 0, count = session->targets.count; i < count; i++) { // keep_up may add to them
        struct session_target *target = session->targets.items[i];
        if (target->kind == TARGET_NATIVE && is_ticked(session, target))
            sample_native(session, target, now_ns);
    }
}

static bool is_ticking(const struct session *session)
{
    VEC_EACH (target, &session->targets)
        if (is_ticked(session, *target))
            return true;
    return false;
}

// Returns how many periods were missed.
static int64_t ticker_advance(struct tick_clock *ticker, int64_t now_ns)
{
    int64_t missed = max_i64((now_ns - ticker->period_start_ns) / ticker->period_ns - 2, 0);
    ticker->period_start_ns += (missed + 1) * ticker->period_ns;
    ticker->random = ticker->random * 6364136223846793005 + 1442695040888963407;
    ticker->due_ns = ticker->period_start_ns + (int64_t)((ticker->random >> 24) % (uint64_t)ticker->period_ns);
    return missed;
}

// ---- The kernel's samples

static enum process_choice judge(void *context, int pid, int64_t time_ns)
{
    const struct session_target *target = session_find(context, pid);
    if (!target)
        return PROCESS_UNKNOWN;
    return target->kind == TARGET_NATIVE || time_ns <= target->wrapper_ns ? PROCESS_WANTED : PROCESS_UNWANTED;
}

static void attach_perf(struct session *session, struct session_target *target, bool at_exec)
{
    if (!session_can_name_native(session) || target->cannot_attach)
        return;
    struct error *err = perf_sampler_attach(&session->perf, target->pid, at_exec, &target->attachment);
    target->cannot_attach = err;
    target->perf_owner = err ? 0 : target->pid;
    if (err)
        session_fail_native(session, err);
}

// Closes the target's perf events. Its descendants lose the inherited copies, and get their own at the next pulse.
static void detach_perf(struct session *session, struct session_target *target)
{
    if (!target->attachment.events.count)
        return;
    perf_sampler_detach(&session->perf, &target->attachment);
    VEC_EACH (other, &session->targets)
        if ((*other)->perf_owner == target->pid)
            (*other)->perf_owner = 0;
}

// ---- Finding interpreters as they start

// A process is classified ever more rarely as it ages, but a wrapper may exec or spawn an interpreter at any age. So we
// look for that about once in a period, as far as it stays cheap. A lone process that we attached to is seldom one.
static void watch_for_programs(struct session *session, int64_t now_ns)
{
    enum { LEAST_GAP_NS = 2000000, GAP_PER_PROCESS_NS = 500000 };
    if (session->config.children)
        session_discover_newest(session);
    int64_t gap_ns = LEAST_GAP_NS;
    VEC_EACH (target, &session->targets) {
        if (target_is_interpreted(*target))
            continue;
        target_notice_exec(*target, now_ns);
        gap_ns += GAP_PER_PROCESS_NS;
    }
    gap_ns = session->launch || session->config.children ? max_i64(gap_ns, session->config.period_ns) : PULSE_NS;
    session->next_watch_ns = now_ns + min_i64(gap_ns, PULSE_NS);
}

static struct error *classify_where_due(struct session *session, int64_t now_ns)
{
    if (now_ns >= session->next_watch_ns)
        watch_for_programs(session, now_ns);
    VEC_EACH (target, &session->targets) {
        if (target_is_interpreted(*target) || now_ns < (*target)->next_check_ns)
            continue;
        target_notice_exec(*target, now_ns);
        struct error *err = target_classify(session, *target, now_ns);
        if (err)
            return err;
    }
    return NULL;
}

// When there is next something to sample or to classify. A watch waits for a tick or a pulse if that saves a wake.
static int64_t next_work_ns(const struct session *session)
{
    int64_t time_ns = is_ticking(session)                           ? session->ticker.due_ns
                      : session->launch || session->config.children ? session->next_watch_ns
                                                                    : INT64_MAX;
    VEC_EACH (target, &session->targets)
        time_ns = target_is_interpreted(*target) ? time_ns : min_i64(time_ns, (*target)->next_check_ns);
    return time_ns;
}

// The urgent work while native code is being named. The kernel keeps native samples for us, but a Python or Ruby stack
// is there only now, and a wrapper's first samples are named just as its interpreter starts. No target is removed here.
static int64_t keep_up(void *context)
{
    struct session *session = context;
    int64_t now_ns = machine_now_ns(), due_ns = session->ticker.due_ns;
    if (session->urgent_failure || session_is_over(session, now_ns))
        return now_ns + PULSE_NS;
    if (now_ns >= due_ns) {
        int64_t missed = ticker_advance(&session->ticker, now_ns);
        bool skips_native = false;
        VEC_EACH (target, &session->targets)
            skips_native |= (*target)->kind == TARGET_NATIVE && is_ticked(session, *target);
        session->counts.late += is_ticking(session) ? missed + skips_native : 0;
        tick_interpreters(session, due_ns, now_ns);
    }
    session->urgent_failure = classify_where_due(session, now_ns);
    return min_i64(next_work_ns(session), now_ns + PULSE_NS);
}

// ---- The loop

static struct error *update_targets(struct session *session, int64_t now_ns)
{
    if (session->config.children)
        session_discover(session);
    struct error *err = classify_where_due(session, now_ns);
    session_note_waiting(session);
    perf_sampler_collect(&session->perf, now_ns - 5 * MILLISECOND_NS);
    for (size_t i = session->targets.count; i-- > 0;) {
        struct session_target *target = session->targets.items[i];
        if (target->kind == TARGET_PYTHON && session->config.trigger == ON_CPU && !session->config.native)
            session_note_python_time(session, target);
        if (!target_is_alive(target)) {
            perf_sampler_collect(&session->perf, machine_now_ns());
            detach_perf(session, target);
            session_remove(session, target);
        } else if (target_is_interpreted(target) && !session->config.children) { // else native children inherit it
            detach_perf(session, target);
        } else if (target->kind == TARGET_NATIVE && session->config.trigger == ON_CPU && !target->perf_owner && !err) {
            attach_perf(session, target, false);
        }
    }
    if (perf_sampler_adapt(&session->perf, now_ns))
        VEC_EACH (target, &session->targets)
            perf_sampler_switch(&session->perf, &(*target)->attachment);
    return err;
}

static struct error *take_native_failure(struct session *session)
{
    struct error *err = session->native_failure;
    session->native_failure = NULL;
    return err;
}

static struct error *start(struct session *session)
{
    struct error *err = NULL;
    session->perf =
        (struct perf_sampler){&session->config, &session->objects, &session->counts, session, judge, session_emit};
    if (session->launch && session->config.trigger == ON_CPU)
        attach_perf(session, session->targets.items[0], true);
    else if (!session->launch)
        err = update_targets(session, machine_now_ns());
    // Python's native frames need no perf event, and a command may turn out to be Python.
    if (!err && session->config.native && !(session_can_name_native(session) && session->launch))
        err = take_native_failure(session);
    if (!err && session->launch) {
        launch_release(session->launch);
        err = launch_confirm(session->launch);
        target_reset(session->targets.items[0], machine_now_ns());
    }
    return err ? err : session_begin(session);
}

// On a busy machine, a thread that asks for short turns is run sooner after it wakes (Linux 6.12). Otherwise our ticks
// would fall where the scheduler switches anyway, such as where the program sleeps.
static void ask_for_prompt_wakes(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    prctl(PR_SET_TIMERSLACK, 1000L);
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 && attributes.policy == SCHED_OTHER) {
        attributes.runtime_ns = 200000;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static void sleep_until(int64_t time_ns)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){time_ns / SECOND_NS, time_ns % SECOND_NS}, NULL);
}

static struct error *run_ticks(struct session *session)
{
    int64_t now_ns = machine_now_ns();
    session->ticker = (struct tick_clock){session->config.period_ns, now_ns, now_ns, (uint64_t)now_ns};
    if (!session->config.native) // or else Python's stacks need the debug data too
        session->objects.urgent = (struct urgent_work){keep_up, session};
    struct error *err = NULL;
    while (!err && !session->urgent_failure && !session_is_over(session, now_ns) &&
           !(session->must_suspend = session->is_stop_owed)) {
        bool was_ticking = is_ticking(session);
        // Where ticks are frequent, the pulse waits for the next one, which saves a wake.
        int64_t wake_ns = min_i64(next_work_ns(session), session->next_pulse_ns + (was_ticking ? PULSE_NS / 2 : 0));
        wake_ns = max_i64(min_i64(wake_ns, session->end_ns), machine_now_ns());
        sleep_until(wake_ns);
        now_ns = machine_now_ns();
        if (now_ns >= session->ticker.due_ns && now_ns < session->end_ns) {
            int64_t missed = ticker_advance(&session->ticker, now_ns);
            session->counts.late += was_ticking ? missed : 0;
            tick(session, wake_ns, now_ns);
            if (session->config.children && was_ticking) // a child may not live until the next watch
                session_discover_newest(session);
        }
        if (now_ns < session->next_pulse_ns)
            err = classify_where_due(session, now_ns);
        else if (!(err = update_targets(session, now_ns)))
            err = session_pulse(session, now_ns);
    }
    session->objects.urgent = (struct urgent_work){0};
    if (err)
        error_destroy(session->urgent_failure);
    else
        err = session->urgent_failure;
    perf_sampler_collect(&session->perf, min_i64(machine_now_ns(), session->end_ns));
    return err;
}

static struct error *run_once(struct session *session)
{
    struct error *err = NULL;
    for (bool is_booting = true; is_booting && !err && !session_is_over(session, machine_now_ns());) {
        is_booting = false;
        VEC_EACH (target, &session->targets)
            is_booting |= (*target)->kind == TARGET_BOOTING;
        if (is_booting) {
            sleep_until(machine_now_ns() + PULSE_NS);
            err = update_targets(session, machine_now_ns());
        }
    }
    if (!err)
        tick(session, 0, machine_now_ns());
    return err;
}

static void add_remarks(struct session *session)
{
    const struct perf_sampler *perf = &session->perf;
    int64_t taken = session->counts.taken;
    session_remark_on_python(session);
    session_remark_on_waiting(session);
    if (perf->lacks_kernel_time && !session->has_seen_interpreter)
        session_warn(session, "time in system calls was not sampled; that needs kernel.perf_event_paranoid at 1, or "
                              "CAP_PERFMON");
    if (perf->unfollowed_count > taken)
        session_warn(session, "child processes did most of the work; %s to sample them",
                     session->launch ? "leave out --no-children" : "add --children");
    if (perf->fast_rate.missed_ns > max_i64(taken / 10, 2) * session->config.period_ns)
        session_warn(session,
                     "%lld threads or processes ended before their first sample, so their time is missing; a "
                     "higher --rate finds more of it",
                     (long long)perf->fast_rate.missed_count);
    if (session->is_blind_to_waits)
        session_warn(
            session,
            "this kernel has no /proc/PID/sched or schedstat, so a Ruby or Python thread's wait for a CPU counts "
            "as CPU time");
    if (perf->shallow_count > max_i64(taken / 2, 10) && (session->config.frame_pointers || !CAN_UNWIND))
        session_warn(session,
                     "most stacks are one or two frames deep, so the code seems to have no frame pointers. "
                     "Build it with -fno-omit-frame-pointer%s",
                     CAN_UNWIND ? ", or use --unwind dwarf" : "");
}

struct error *session_run_timer(struct session *session)
{
    ask_for_prompt_wakes();
    struct error *err = session->must_suspend ? NULL : start(session);
    session->must_suspend = false;
    if (!err)
        err = session->config.trigger == ON_REQUEST ? run_once(session) : run_ticks(session);
    if (session->must_suspend)
        return NULL;
    if (!err && (!session->has_seen_interpreter || session->config.native) && !session->counts.taken)
        err = take_native_failure(session);
    if (!err)
        add_remarks(session);
    return err;
}
