// The thread sleeps in poll() on a pipe, so that ticker_stop wakes it at once.
#include "experiment/core/ticker.h"

#include "base/arith.h"
#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

// False if it was told to stop.
static bool wait_until(const struct sample_ticker *ticker, int64_t deadline_ns)
{
    do {
        int64_t left_ms = (max_i64(deadline_ns - machine_now_ns(), 0) + 999999) / 1000000;
        if (poll(&(struct pollfd){ticker->wake[0], POLLIN, 0}, 1, (int)min_i64(left_ms, 60000)) > 0)
            return false;
    } while (machine_now_ns() < deadline_ns);
    return true;
}

static void *run_ticker(void *argument)
{
    struct sample_ticker *ticker = argument;
    int64_t start_ns = machine_now_ns(), interval_ns = ticker->interval_ns;
    while (!ticker->err) {
        // Deadlines that a slow tick has missed are skipped, not made up for.
        int64_t next_ns = interval_ns ? start_ns + ((machine_now_ns() - start_ns) / interval_ns + 1) * interval_ns : 0;
        if (!wait_until(ticker, next_ns))
            break;
        ticker->err = ticker->tick(ticker->context);
    }
    return NULL;
}

// Starts a thread that leaves all signals to the others.
static struct error *thread_start_quiet(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_system(code, "cannot start a thread") : NULL;
}

struct error *ticker_start(struct sample_ticker *ticker)
{
    if (pipe2(ticker->wake, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe");
    struct error *err = thread_start_quiet(&ticker->thread, run_ticker, ticker);
    if (!(ticker->is_running = !err)) {
        close(ticker->wake[0]);
        close(ticker->wake[1]);
    }
    return err;
}

struct error *ticker_stop(struct sample_ticker *ticker)
{
    if (!ticker->is_running)
        return NULL;
    (void)!write(ticker->wake[1], "", 1); // an empty pipe always has room
    pthread_join(ticker->thread, NULL);
    close(ticker->wake[0]);
    close(ticker->wake[1]);
    struct error *err = ticker->err;
    ticker->err = NULL;
    ticker->is_running = false;
    return err;
}
