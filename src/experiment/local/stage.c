// Commands on this machine.
#include "base/machine.h"
#include "experiment/local/command.h"
#include "experiment/profiler.h"
#include "experiment/wait.h"
#include "experiment/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

// Between SIGTERM and SIGKILL, for a command that we end.
#define GRACE_NS (5 * SECOND_NS)

struct workbench {
    int null_fd;
    struct command_run run;
};

static struct error *attach(struct trial *trial)
{
    struct workbench *bench = trial->target->bench = HEAP_ARRAY(&trial->experiment->heap, struct workbench, 1);
    if (!bench)
        return error_no_memory();
    return (bench->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0 ? error_system(errno, "/dev/null") : NULL;
}

// Results are on our standard output, so what a command prints goes to our standard error.
static struct child_plan plan_for(const struct trial *trial, const char *const *argv, bool shows_errors)
{
    const struct config *config = &trial->experiment->config;
    int null_fd = trial->target->bench->null_fd;
    return (struct child_plan){.argv = argv,
                               .environment = trial->arm->subject->environment,
                               .folder = config->directory,
                               .streams = {null_fd, config->show_output ? STDERR_FILENO : null_fd,
                                           config->show_output || shows_errors ? CHILD_INHERIT : null_fd},
                               .own_group = true};
}

static struct error *await_end(struct experiment *experiment, int64_t deadline_ns, unsigned until)
{
    return experiment_wait(experiment, &(struct wait_terms){-1, deadline_ns, UNTIL_COMMAND_ENDS | until, false});
}

static struct error *run_untimed(struct trial *trial, const char *const *argv, bool is_subject, struct command_run *run)
{
    struct experiment *experiment = trial->experiment;
    struct child_plan plan = plan_for(trial, argv, !is_subject);
    struct error *err = command_start(run, &plan, NULL, is_subject ? experiment->config.timeout_ns : 0);
    if (err)
        return err;
    experiment->command = run;
    err = await_end(experiment, NO_DEADLINE, 0);
    experiment->command = NULL;
    command_finish(run);
    return err;
}

static struct error *run_helper(struct trial *trial, const char *key, const char *const *argv)
{
    struct command_run run = {0};
    struct error *err = argv ? run_untimed(trial, argv, false, &run) : NULL;
    if (!err && run.status)
        err = error_new("it failed with status %d", run.status);
    return err ? error_prefix(err, "%s", key) : NULL;
}

static struct error *judge(const struct config *config, const struct command_run *run)
{
    if (config->ignore_failure || (!run->status && !run->timed_out))
        return NULL;
    if (run->timed_out)
        return error_new("the command was killed at its timeout of %g s", (double)config->timeout_ns / 1e9);
    return error_new(
        "the command failed with status %d.%s With ignore_failure (--ignore-failure) such runs are counted and "
        "left out",
        run->status, config->show_output ? "" : " show_output (--show-output) shows what it prints.");
}

static struct error *begin_subject(struct trial *trial)
{
    const struct subject *subject = trial->arm->subject;
    if (trial->arm->is_begun)
        return NULL;
    trial->arm->is_begun = true;
    struct error *err = run_helper(trial, "setup", subject->setup);
    for (int64_t i = 0; !err && i < trial->experiment->config.warmup_count; i++) {
        struct command_run run = {0};
        err = run_helper(trial, "prepare", subject->prepare);
        err = err ? err : run_untimed(trial, subject->command, true, &run);
        err = err ? err : judge(&trial->experiment->config, &run);
        err = err ? error_prefix(err, "warming up") : NULL;
    }
    return err;
}

static struct error *begin_run(struct trial *trial)
{
    for (const char *const *entry = trial->arm->subject->environment; entry && *entry; entry++)
        vec_push(&trial->heap, &trial->environment, *entry);
    return run_helper(trial, "prepare", trial->arm->subject->prepare);
}

static struct error *play(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct command_run *run = &trial->target->bench->run;
    struct child_plan plan = plan_for(trial, trial->arm->subject->command, false);
    plan.environment =
        trial->environment.count && vec_push(&trial->heap, &trial->environment, NULL) ? trial->environment.items : NULL;
    // Searching PATH would be timed, and would favour whichever program comes first in it.
    plan.program = program_find(&trial->heap, plan.folder, plan.argv[0]);
    struct error *err = command_start(run, &plan, trial->launcher, experiment->config.timeout_ns);
    if (err)
        return err;
    trial->command = experiment->command = run;
    trial->pid = run->child.pid;
    return profilers_do(trial, STEP_SPAWNED);
}

// With a duration or a stopping condition the command may be a server, which it is for us to end.
static struct error *dwell(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct command_run *run = experiment->command;
    int64_t duration_ns = experiment->config.duration_ns;
    struct error *err =
        await_end(experiment, duration_ns ? machine_now_ns() + duration_ns : NO_DEADLINE, UNTIL_STOPPED);
    bool ended_by_us = !err && !run->has_ended && !run->timed_out;
    int64_t end_ns = run->end_ns;
    if (ended_by_us) {
        child_signal(&run->child, SIGTERM);
        err = await_end(experiment, machine_now_ns() + GRACE_NS, 0);
    }
    experiment->command = NULL;
    command_finish(run);
    run->end_ns = end_ns;
    if (err || ended_by_us)
        return err;
    trial->status = run->timed_out ? "timeout" : run->status ? "failed" : TRIAL_OK;
    return judge(&experiment->config, run);
}

static struct error *end_subject(struct trial *trial)
{
    if (!trial->arm->is_begun)
        return NULL;
    trial->arm->is_begun = false;
    struct error *err = run_helper(trial, "cleanup", trial->arm->subject->cleanup);
    return err ? error_prefix(err, "%s", trial->arm->subject->name) : NULL;
}

static struct error *release(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct workbench *bench = trial->target->bench;
    struct error *err = NULL;
    if (!bench)
        return NULL;
    experiment->command = NULL;
    command_finish(&bench->run);
    VEC_EACH (arm, &experiment->schedule.arms) {
        CLEANUP(trial_deinit) struct trial ending;
        trial_init(&ending, experiment, trial->target, arm);
        experiment_keep_error(experiment, &err, end_subject(&ending));
    }
    close(bench->null_fd);
    trial->target->bench = NULL;
    return err;
}

const struct stage local_stage = {{
    [STAGE_ATTACH] = attach,
    [STAGE_BEGIN_SUBJECT] = begin_subject,
    [STAGE_BEGIN_RUN] = begin_run,
    [STAGE_PLAY] = play,
    [STAGE_DWELL] = dwell,
    [STAGE_END_SUBJECT] = end_subject,
    [STAGE_RELEASE] = release,
}};
