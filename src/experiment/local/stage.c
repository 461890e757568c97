// Commands on this machine.
#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/local/command.h"
#include "experiment/profiler.h"
#include "experiment/versions.h"
#include "experiment/wait.h"
#include "experiment/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

// Between SIGTERM and SIGKILL, for a command that we end.
#define GRACE_NS (5 * SECOND_NS)
#define WARM_UP_FOLDER ".warm-up"

struct workbench {
    int null_fd;
    struct command_run run;
    struct background background;
    size_t begun_count; // of subjects that are set up, and not yet cleaned up
};

static struct error *attach(struct trial *trial)
{
    struct workbench *bench = trial->target->bench = HEAP_ARRAY(&trial->experiment->heap, struct workbench, 1);
    if (!bench)
        return error_no_memory();
    if ((bench->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
        return error_system(errno, "/dev/null");
    return background_open(&bench->background, &trial->experiment->heap, trial->experiment->config.subjects.count);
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

static struct error *run_untimed(struct trial *trial, const struct child_plan *plan, struct command_terms terms,
                                 struct command_run *run)
{
    struct experiment *experiment = trial->experiment;
    terms.background = &trial->target->bench->background;
    struct error *err = command_start(run, plan, terms);
    if (err)
        return err;
    experiment->command = run;
    err = await_end(experiment, NO_DEADLINE, 0);
    experiment->command = NULL;
    command_finish(run);
    return err;
}

// Runs `setup`, `prepare` or `cleanup`.
static struct error *run_helper(struct trial *trial, const char *key, const char *const *argv, size_t group)
{
    struct command_run run = {0};
    struct child_plan plan = plan_for(trial, argv, true);
    struct command_terms terms = {.timeout_ns = trial->experiment->config.setup_timeout_ns, .group = group};
    struct error *err = argv ? run_untimed(trial, &plan, terms, &run) : NULL;
    if (!err && run.timed_out)
        err = error_new("it was killed at its timeout of %g s. setup_timeout (--setup-timeout) gives it another",
                        (double)terms.timeout_ns / 1e9);
    else if (!err && run.status)
        err = error_new("it failed with status %d", run.status);
    return err ? error_prefix(err, "%s", key) : NULL;
}

static struct error *prepare(struct trial *trial)
{
    return run_helper(trial, "prepare", trial->arm->subject->prepare, GROUP_OF_PREPARE);
}

// What `prepare` left running was for one run.
static struct error *end_run(struct trial *trial)
{
    background_kill(&trial->target->bench->background, GROUP_OF_PREPARE);
    return NULL;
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

// The subject's variables, and those of the profilers, which name places in `folder`.
static struct error *warm_up_environment(struct trial *trial, const char *folder, struct child_plan *plan)
{
    struct heap *heap = &trial->heap;
    VEC(const char *) entries = {0};
    struct error *err = NULL;
    for (const char *const *entry = plan->environment; entry && *entry; entry++)
        vec_push(heap, &entries, *entry);
    VEC_EACH (profiler, &trial->experiment->config.profilers) {
        const struct profiler_type *type = (*profiler)->type;
        const char *variable = type->file_variable ? type->file_variable : type->folder_variable;
        if (!variable || err)
            continue;
        const char *path = heap_format(heap, "%s/%s", folder, type->name);
        vec_push(heap, &entries, heap_format(heap, "%s=%s", variable, path));
        err = outfile_make_folders(type->file_variable ? folder : path);
    }
    plan->environment = entries.count && vec_push(heap, &entries, NULL) ? entries.items : NULL;
    return err;
}

static struct error *warm_up(struct trial *trial)
{
    const struct config *config = &trial->experiment->config;
    const char *folder = experiment_path(trial->experiment, &trial->heap, WARM_UP_FOLDER);
    struct command_run run = {0};
    struct child_plan plan = plan_for(trial, trial->arm->subject->command, false);
    struct error *err = warm_up_environment(trial, folder, &plan);
    err = err ? err : prepare(trial);
    err = err ? err : run_untimed(trial, &plan, (struct command_terms){.timeout_ns = config->timeout_ns}, &run);
    err = err ? err : end_run(trial);
    remove_tree(folder);
    err = err ? err : judge(config, &run);
    return err ? error_prefix(err, "warming up") : NULL;
}

static struct error *begin_subject(struct trial *trial)
{
    const struct config *config = &trial->experiment->config;
    const struct subject *subject = trial->arm->subject;
    if (trial->arm->is_begun)
        return NULL;
    trial->arm->is_begun = true;
    trial->target->bench->begun_count++;
    versions_before_setup(trial);
    struct error *err =
        run_helper(trial, "setup", subject->setup, GROUPS_OF_SETUP + (size_t)(subject - config->subjects.items));
    for (int64_t i = 0; !err && i < config->warmup_count; i++)
        err = warm_up(trial);
    return err ? err : versions_after_setup(trial);
}

static struct error *begin_run(struct trial *trial)
{
    for (const char *const *entry = trial->arm->subject->environment; entry && *entry; entry++)
        vec_push(&trial->heap, &trial->environment, *entry);
    return prepare(trial);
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
    struct command_terms terms = {&trial->target->bench->background, trial->launcher, experiment->config.timeout_ns,
                                  GROUP_OF_COMMAND};
    struct error *err = command_start(run, &plan, terms);
    if (err)
        return err;
    trial->command = experiment->command = run;
    trial->pid = run->child.pid;
    return profilers_do(trial, STEP_SPAWNED);
}

// A shell ends at once, while the server that it started may still be writing its results.
static struct error *end_gently(struct experiment *experiment, struct command_run *run)
{
    int64_t deadline_ns = machine_now_ns() + GRACE_NS;
    child_signal(&run->child, SIGTERM);
    struct error *err = await_end(experiment, deadline_ns, 0);
    while (!err && machine_now_ns() < deadline_ns && background_reap(run->terms.background, run->child.pid))
        err = experiment_sleep(experiment, SECOND_NS / 100, 0);
    return err;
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
    if (ended_by_us)
        err = end_gently(experiment, run);
    experiment->command = NULL;
    command_finish(run);
    run->end_ns = end_ns;
    if (err || ended_by_us)
        return err;
    if (run->left_processes && !run->timed_out)
        experiment_warn(experiment,
                        "%s left processes running. They were killed, and their work is not in its times: make it "
                        "`wait` for them, or start them in setup if they are to stay",
                        trial->arm->subject->name);
    trial->status = run->timed_out ? "timeout" : run->status ? "failed" : TRIAL_OK;
    return judge(&experiment->config, run);
}

static struct error *end_subject(struct trial *trial)
{
    if (!trial->arm->is_begun)
        return NULL;
    trial->arm->is_begun = false;
    struct error *err = run_helper(trial, "cleanup", trial->arm->subject->cleanup, GROUP_OF_COMMAND);
    // Subjects whose runs alternate may share a server that one of them set up.
    struct workbench *bench = trial->target->bench;
    bench->begun_count--;
    for (size_t group = GROUPS_OF_SETUP; !bench->begun_count && group < bench->background.group_count; group++)
        background_kill(&bench->background, group);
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
    background_close(&bench->background);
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
    [STAGE_END_RUN] = end_run,
    [STAGE_END_SUBJECT] = end_subject,
    [STAGE_RELEASE] = release,
}};
