// Forks a child that waits on one pipe before it calls exec, and reports a failed exec through another.
#include "record/process/launch.h"

#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_RUN = 127 };

// What we catch or ignore for our own ends must not reach the command. What our parent ignores, as nohup does, must.
static void restore_signals(const sigset_t *mask)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || number == SIGPIPE || number == SIGXFSZ))
            signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, mask, NULL);
}

static _Noreturn void run_child(const struct launch *launch, int start_pipe, int error_pipe)
{
    char go;
    ssize_t size;
    while ((size = read(start_pipe, &go, 1)) < 0 && errno == EINTR)
        ;
    if (size != 1)
        _exit(STATUS_NOT_RUN);
    bool is_ready = (!launch->own_group || setpgid(0, 0) == 0) && (!launch->folder || chdir(launch->folder) == 0);
    for (int i = 0; i < 3 && is_ready; i++)
        is_ready = launch->streams[i] <= 0 || dup2(launch->streams[i], i) == i;
    if (launch->environment)
        environ = (char **)launch->environment;
    if (is_ready)
        execvp(launch->argv[0], (char *const *)launch->argv);
    int code = errno;
    while (write(error_pipe, &code, sizeof code) < 0 && errno == EINTR)
        ;
    _exit(STATUS_NOT_RUN);
}

struct error *launch_prepare(struct launch *launch)
{
    int start_pipe[2], error_pipe[2];
    if (pipe2(start_pipe, O_CLOEXEC) != 0)
        return error_system(errno, "cannot start %s", launch->argv[0]);
    if (pipe2(error_pipe, O_CLOEXEC) != 0) {
        int code = errno;
        close(start_pipe[0]), close(start_pipe[1]);
        return error_system(code, "cannot start %s", launch->argv[0]);
    }
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid = fork();
    int code = errno;
    if (pid == 0) {
        close(start_pipe[1]);
        restore_signals(&mask);
        run_child(launch, start_pipe[0], error_pipe[1]);
    }
    launch->pid = pid > 0 ? pid : 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(start_pipe[0]), close(error_pipe[1]);
    if (pid < 0) {
        close(start_pipe[1]), close(error_pipe[0]);
        return error_system(code, "cannot start %s", launch->argv[0]);
    }
    launch->start_pipe = start_pipe[1];
    launch->error_pipe = error_pipe[0];
    return NULL;
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void launch_release(struct launch *launch)
{
    launch->released_ns = machine_now_ns();
    while (write(launch->start_pipe, "", 1) < 0 && errno == EINTR)
        ;
    close_once(&launch->start_pipe);
}

struct error *launch_confirm(struct launch *launch)
{
    if (launch->error_pipe < 0)
        return NULL;
    int code;
    ssize_t size;
    while ((size = read(launch->error_pipe, &code, sizeof code)) < 0 && errno == EINTR)
        ;
    close_once(&launch->error_pipe);
    launch->has_run = size != sizeof code;
    return launch->has_run ? NULL : error_system(code, "cannot run %s", launch->argv[0]);
}

void launch_abandon(struct launch *launch)
{
    close_once(&launch->start_pipe);
    close_once(&launch->error_pipe);
    if (!launch->has_run && launch->pid) {
        kill(launch->pid, SIGKILL);
        launch_wait(launch);
    }
}

bool launch_is_running(const struct launch *launch)
{
    siginfo_t info = {0};
    return launch->pid && waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOWAIT | WNOHANG) == 0 && !info.si_pid;
}

int launch_wait(struct launch *launch)
{
    pid_t pid = launch->pid;
    siginfo_t info = {0};
    if (!pid)
        return 0;
    // It is reaped only once nobody can take its id from `launch`, so that no signal goes to an id that is reused.
    // A stop is reported too, for the moment that our tracing thread takes to end.
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) == 0 ? info.si_code == CLD_TRAPPED : errno == EINTR)
        ;
    launch->pid = 0;
    waitpid(pid, NULL, WNOHANG);
    return info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED ? 128 + info.si_status : info.si_status;
}
