#include "experiment/local/command.h"

#include "base/arith.h"
#include "base/machine.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

struct error *command_start(struct command_run *run, const struct child_plan *plan, struct launcher *launcher,
                            int64_t timeout_ns)
{
    *run = (struct command_run){.launcher = launcher, .start_ns = machine_now_ns()};
    struct error *err =
        launcher ? launcher->start(launcher, plan, &run->child, &run->start_ns) : child_start(&run->child, plan);
    run->deadline_ns = timeout_ns ? run->start_ns + timeout_ns : INT64_MAX;
    return err;
}

void command_watch(struct command_run *run, int64_t *next_ns)
{
    if (run->has_ended)
        return;
    // It stays a zombie for now, so that its id is not given to another process while profilers still use it. A
    // profiler that traces it makes its stops visible here too.
    siginfo_t info = {0};
    bool is_lost = waitid(P_PID, (id_t)run->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
    run->end_ns = machine_now_ns();
    run->has_ended =
        is_lost ||
        (info.si_pid && (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED));
    if (!run->has_ended && run->end_ns >= run->deadline_ns) {
        child_signal(&run->child, SIGKILL);
        run->timed_out = true;
        run->deadline_ns = INT64_MAX;
    }
    *next_ns = min_i64(*next_ns, run->deadline_ns);
}

void command_finish(struct command_run *run)
{
    if (!run->child.pid)
        return;
    if (!run->has_ended)
        child_signal(&run->child, SIGKILL);
    if (run->launcher)
        run->launcher->finish(run->launcher);
    int status = 0;
    while (wait4(run->child.pid, &status, 0, &run->usage) < 0 && errno == EINTR)
        continue;
    run->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    run->child.pid = 0;
    run->has_ended = true;
}
