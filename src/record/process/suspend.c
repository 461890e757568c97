#include "record/process/suspend.h"

#include "base/vec.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const int stop_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};

sigset_t suspend_defer(void)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&signals, stop_signals[i]);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

void suspend_allow(const sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }

bool suspend_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action; // a blocked signal is pending even if it is ignored
        if (sigismember(&pending, stop_signals[i]) && sigaction(stop_signals[i], NULL, &action) == 0 &&
            action.sa_handler == SIG_DFL)
            return true;
    }
    return false;
}

// ---- SIGSTOP

static sigset_t set_of(int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    return signals;
}

// Who sent the next SIGCONT that is pending: 0 for the timer, and -1 if there is none.
static int take_continue_signal(void)
{
    sigset_t signals = set_of(SIGCONT);
    siginfo_t info;
    return sigtimedwait(&signals, &info, &(struct timespec){0}) < 0 ? -1 : info.si_code == SI_TIMER ? 0 : info.si_pid;
}

// A stop signal discards a pending SIGCONT. So one that we leave for ourselves shows that none has come since.
static void leave_marker(void) { pthread_kill(pthread_self(), SIGCONT); }

// The timer's calls are made directly, since before glibc 2.34 they are in a library of their own.
int suspend_watch_init(struct suspend_watch *watch, int waker)
{
    sigset_t blocked = watch->wakers = set_of(waker);
    sigaddset(&blocked, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    leave_marker();
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &watch->timer) == 0 ? 0 : errno;
}

void suspend_watch_deinit(struct suspend_watch *watch) { syscall(SYS_timer_delete, watch->timer); }

// The timer also runs out if we get no CPU for long, but that does not interrupt the wait; or if our container is
// paused, but that leaves the marker.
bool suspend_watch_sleep(struct suspend_watch *watch, int64_t duration_ns)
{
    enum { PATIENCE_NS = 250000000 };
    struct itimerspec left = {.it_value.tv_nsec = duration_ns + PATIENCE_NS};
    syscall(SYS_timer_settime, watch->timer, 0, &left, NULL);
    if (sigtimedwait(&watch->wakers, NULL, &(struct timespec){.tv_nsec = duration_ns}) >= 0 || errno != EINTR)
        return false;
    syscall(SYS_timer_gettime, watch->timer, &left);
    if (left.it_value.tv_nsec)
        return false;
    bool has_marker = false;
    for (int sender; (sender = take_continue_signal()) >= 0;)
        has_marker |= sender == getpid();
    if (has_marker)
        leave_marker();
    return !has_marker;
}

void suspend_again(void)
{
    if (take_continue_signal() < 0)
        raise(SIGSTOP);
}
