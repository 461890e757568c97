// Sets a session up, runs it on a thread of its own, and takes it down.
#include "record/events/syscalls.h"
#include "record/native/unwind.h"
#include "record/process/launch.h"
#include "record/session/session.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>

struct error *sampling_check(const struct sampling *sampling)
{
    if (sampling->ruby_version && sampling->native)
        return error_usage("--native and --ruby-version exclude each other");
    if (sampling->ruby_version && !ruby_layout_for(sampling->ruby_version))
        return error_usage("--ruby-version needs a version from %s, not '%s'", ruby_known_versions,
                           sampling->ruby_version);
    if (sampling->trigger == ON_SYSCALL) {
        struct syscalls syscalls;
        return syscalls_choose(&syscalls, sampling->event);
    }
    if (trigger_is_event(sampling->trigger) && !CAN_UNWIND)
        return error_new("--usdt and --uprobe work only on x86-64");
    return trigger_is_event(sampling->trigger) ? probes_check(sampling->trigger, sampling->event) : NULL;
}

static void *run_loop(void *context)
{
    struct session *session = context;
    sigset_t signals; // the program's signals are for its other threads
    sigfillset(&signals);
    sigdelset(&signals, PROBE_SIGNAL);
    sigdelset(&signals, SIGTTOU); // so that a job in the background still stops when it touches the terminal
    sigdelset(&signals, SIGTTIN);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    return trigger_is_event(session->sampling.trigger) ? session_run_tracer(session) : session_run_timer(session);
}

static void do_nothing(int number) { (void)number; }

// Nothing but a signal ends a tracer's wait early.
static void join_nudging(pthread_t thread, void **result)
{
    struct sigaction nudge = {.sa_handler = do_nothing}, before;
    sigaction(PROBE_SIGNAL, &nudge, &before);
    struct timespec until;
    do {
        pthread_kill(thread, PROBE_SIGNAL);
        clock_gettime(CLOCK_REALTIME, &until);
        int64_t until_ns = until.tv_nsec + PULSE_NS;
        until = (struct timespec){until.tv_sec + until_ns / SECOND_NS, until_ns % SECOND_NS};
    } while (pthread_timedjoin_np(thread, result, &until) == ETIMEDOUT);
    sigaction(PROBE_SIGNAL, &before, NULL);
}

static struct error *run_on_thread(struct session *session)
{
    // Each thread of a target costs descriptors. The command was forked before this, and keeps its own limit.
    struct rlimit files;
    bool is_raised = getrlimit(RLIMIT_NOFILE, &files) == 0 &&
                     setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_t thread;
    void *err = NULL;
    int code = pthread_create(&thread, &attributes, run_loop, session);
    pthread_attr_destroy(&attributes);
    if (code)
        err = error_system(code, "cannot start a thread");
    else if (trigger_is_event(session->sampling.trigger))
        join_nudging(thread, &err);
    else
        pthread_join(thread, &err);
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &files);
    return err;
}

static struct error *run(struct session *session)
{
    struct launch *launch = session->launch;
    struct error *err = launch ? launch_prepare(launch) : session_add_named(session);
    if (err)
        return err;
    if (launch && !session_add(session, launch->pid, true))
        err = error_new("cannot find the new process in /proc");
    err = err ? err : run_on_thread(session);
    if (launch)
        launch_abandon(launch);
    if (!err && session->sampling.ruby_version && !session->has_seen_ruby)
        return error_new("no VM like that of Ruby %s was found", session->sampling.ruby_version);
    return err;
}

struct error *sampler_run(const struct sampling *sampling, struct launch *launch, struct stack_listener listener,
                          struct sample_counts *counts)
{
    struct session session = {.sampling = *sampling, .launch = launch, .listener = listener, .end_ns = INT64_MAX};
    session.listed.heap = &session.heap;
    if (!sampling->period_ns)
        session.sampling.period_ns = SECOND_NS / DEFAULT_RATE_HZ;
    if (!sampling->stack_bytes)
        session.sampling.stack_bytes = DEFAULT_STACK_BYTES;
    struct error *err = sampling_check(sampling);
    err = err ? err : run(&session);
    *counts = session.counts;
    while (session.targets.count)
        session_remove(&session, *vec_last(&session.targets));
    profiler_deinit(&session.profiler);
    objects_deinit(&session.objects);
    error_destroy(session.native_failure);
    heap_deinit(&session.heap);
    return err;
}
