#include "experiment/wait.h"

#include "base/machine.h"
#include "experiment/local/command.h"
#include "experiment/stopping.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};

// A signal handler has nowhere else to look.
static struct {
    atomic_int interrupts;
    int wake[2];
    struct sigaction before[COUNT_OF(caught)];
} signals;

static void on_signal(int number)
{
    int code = errno;
    signals.interrupts += number != SIGCHLD;
    (void)!write(signals.wake[1], "", 1); // if the pipe is full, the wait will end anyway
    errno = code;
}

struct error *signals_catch(void)
{
    if (pipe2(signals.wake, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system(errno, "cannot make a pipe");
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], NULL, &signals.before[i]);
        if (signals.before[i].sa_handler != SIG_IGN || caught[i] == SIGCHLD)
            sigaction(caught[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    }
    return NULL;
}

void signals_release(void)
{
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i], &signals.before[i], NULL);
    close(signals.wake[0]);
    close(signals.wake[1]);
}

struct error *experiment_check_interrupt(struct experiment *experiment)
{
    int count = signals.interrupts;
    if (count == experiment->interrupts_seen)
        return NULL;
    experiment->interrupts_seen = count;
    return error_new("interrupted");
}

static bool is_over(const struct experiment *experiment, const struct wait_terms *wait)
{
    return wait->is_readable || (wait->until & UNTIL_STOPPED && experiment->is_stopped) ||
           (wait->until & UNTIL_COMMAND_ENDS && (!experiment->command || experiment->command->has_ended));
}

struct error *experiment_wait(struct experiment *experiment, struct wait_terms *wait)
{
    for (wait->is_readable = false;;) {
        int64_t next_ns = wait->deadline_ns;
        if (experiment->command)
            command_watch(experiment->command, &next_ns);
        struct error *err = experiment_check_interrupt(experiment);
        if (err || (wait->until & UNTIL_STOPPED && (err = stopping_watch(experiment, &next_ns))))
            return err;
        int64_t now_ns = machine_now_ns();
        if (is_over(experiment, wait) || now_ns >= wait->deadline_ns)
            return NULL;
        struct pollfd ends[] = {{signals.wake[0], POLLIN, 0}, {wait->fd, POLLIN, 0}};
        int64_t left_ms =
            next_ns == NO_DEADLINE ? -1 : min_i64((max_i64(next_ns - now_ns, 0) + 999999) / 1000000, 60000);
        if (poll(ends, COUNT_OF(ends), (int)left_ms) <= 0)
            continue;
        char drained[64];
        if (ends[0].revents)
            (void)!read(signals.wake[0], drained, sizeof drained);
        wait->is_readable = ends[1].revents;
    }
}

struct error *experiment_sleep(struct experiment *experiment, int64_t duration_ns, unsigned until)
{
    return experiment_wait(experiment,
                           &(struct wait_terms){-1, add_saturating(machine_now_ns(), duration_ns), until, false});
}

struct error *experiment_settle(struct experiment *experiment, int seconds, unsigned until)
{
    experiment_log(experiment, "sleep %d s", seconds);
    return experiment_sleep(experiment, (int64_t)(experiment->sleep_scale * seconds * 1e9), until);
}
