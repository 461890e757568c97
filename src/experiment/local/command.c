#include "experiment/local/command.h"

#include "base/arith.h"
#include "base/machine.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#define REAPING_DELAY_NS 50000000

struct error *command_start(struct command_run *run, const struct child_plan *plan, struct command_terms terms)
{
    struct launcher *launcher = terms.launcher;
    if (terms.group == GROUP_OF_COMMAND)
        background_adopt(terms.background);
    *run = (struct command_run){.terms = terms, .start_ns = machine_now_ns()};
    struct error *err =
        launcher ? launcher->start(launcher, plan, &run->child, &run->start_ns) : child_start(&run->child, plan);
    run->deadline_ns = terms.timeout_ns ? run->start_ns + terms.timeout_ns : INT64_MAX;
    terms.background->groups[GROUP_OF_COMMAND] = err ? 0 : run->child.pid;
    if (err)
        background_kill_orphans(terms.background, &run->left_processes);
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
    // A command may wait for a daemon of its own to be gone. Short runs are spared the cost of looking.
    if (!run->has_ended && run->end_ns - run->start_ns >= REAPING_DELAY_NS)
        background_reap(run->terms.background, run->child.pid);
    else if (!run->has_ended)
        *next_ns = min_i64(*next_ns, run->start_ns + REAPING_DELAY_NS);
    *next_ns = min_i64(*next_ns, run->deadline_ns);
}

void command_finish(struct command_run *run)
{
    if (!run->child.pid)
        return;
    if (!run->has_ended)
        child_signal(&run->child, SIGKILL);
    if (run->terms.launcher)
        run->terms.launcher->finish(run->terms.launcher);
    struct background *background = run->terms.background;
    bool keeps_group = run->terms.group != GROUP_OF_COMMAND;
    run->left_processes = background_reap(background, run->child.pid);
    if (!keeps_group) // while the command is not yet waited for, so that the group's id is still its own
        child_signal(&run->child, SIGKILL);
    background->groups[GROUP_OF_COMMAND] = 0;
    int status = 0;
    while (wait4(run->child.pid, &status, 0, &run->usage) < 0 && errno == EINTR)
        continue;
    run->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (keeps_group)
        background_keep(background, run->terms.group, run->child.pid);
    else
        background_kill_orphans(background, &run->left_processes);
    run->child.pid = 0;
    run->has_ended = true;
}
