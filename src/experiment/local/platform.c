// The platform's steps: a subject's setup, warm-up, prepare, timed command and cleanup, each a child process.
#include "experiment/local/platform.h"

#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/core/versions.h"
#include "experiment/core/wait.h"
#include "experiment/core/words.h"
#include "experiment/local/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

// Between SIGTERM and SIGKILL, for a command that we end.
#define GRACE_NS (5 * SECOND_NS)
#define WARM_UP_FOLDER ".warm-up"

struct local_host {
    int null_fd;
    struct command_run run;
    struct command_run *running; // `run`, an untimed command, or null
    struct background background;
    size_t begun_count; // of subjects that are set up, and not yet cleaned up
};

static struct error *attach(struct trial *trial)
{
    struct local_host *host = trial->target->host = HEAP_ARRAY(&trial->experiment->heap, struct local_host, 1);
    if (!host)
        return error_no_memory();
    if ((host->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
        return error_system(errno, "/dev/null");
    return background_open(&host->background, &trial->experiment->heap, trial->experiment->config.subjects.count);
}

// Results are on our standard output, so what a command prints goes to our standard error.
static struct child_plan plan_for(const struct trial *trial, const char *const *argv, bool shows_errors)
{
    const struct config *config = &trial->experiment->config;
    int null_fd = trial->target->host->null_fd;
    return (struct child_plan){.argv = argv,
                               .environment = trial->variant->subject->local->environment,
                               .folder = config->local->directory,
                               .streams = {null_fd, config->local->show_output ? STDERR_FILENO : null_fd,
                                           config->local->show_output || shows_errors ? CHILD_INHERIT : null_fd},
                               .own_group = true};
}

static struct error *await_end(struct experiment *experiment, int64_t deadline_ns, unsigned until)
{
    return experiment_wait(experiment, &(struct wait_options){-1, deadline_ns, UNTIL_COMMAND_ENDS | until, false});
}

static struct error *run_untimed(struct trial *trial, const struct child_plan *plan, struct command_options options,
                                 struct command_run *run)
{
    struct experiment *experiment = trial->experiment;
    options.background = &trial->target->host->background;
    struct error *err = command_start(run, plan, options);
    if (err)
        return err;
    trial->target->host->running = run;
    err = await_end(experiment, NO_DEADLINE, 0);
    trial->target->host->running = NULL;
    command_finish(run);
    return err;
}

// Runs `setup`, `prepare` or `cleanup`.
static struct error *run_helper(struct trial *trial, const char *key, const char *const *argv, size_t group)
{
    struct command_run run = {0};
    struct child_plan plan = plan_for(trial, argv, true);
    struct command_options options = {.timeout_ns = trial->experiment->config.local->setup_timeout_ns, .group = group};
    struct error *err = argv ? run_untimed(trial, &plan, options, &run) : NULL;
    if (!err && run.timed_out)
        err = error_new("it was killed at its timeout of %g s. setup_timeout (--setup-timeout) sets a separate limit",
                        (double)options.timeout_ns / 1e9);
    else if (!err && run.status)
        err = error_new("it failed with status %d", run.status);
    return err ? error_prefix(err, "%s", key) : NULL;
}

static struct error *prepare(struct trial *trial)
{
    return run_helper(trial, "prepare", trial->variant->subject->local->prepare, GROUP_OF_PREPARE);
}

// What `prepare` left running was for one run.
static struct error *end_run(struct trial *trial)
{
    background_kill(&trial->target->host->background, GROUP_OF_PREPARE);
    return NULL;
}

static struct error *check_status(const struct config *config, const struct command_run *run)
{
    if (config->local->ignore_failure || (!run->status && !run->timed_out))
        return NULL;
    if (run->timed_out)
        return error_new("the command was killed at its timeout of %g s", (double)config->local->timeout_ns / 1e9);
    return error_new(
        "the command failed with status %d.%s With ignore_failure (--ignore-failure) the experiment goes on",
        run->status, config->local->show_output ? "" : " show_output (--show-output) shows what it prints.");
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
    struct child_plan plan = plan_for(trial, trial->variant->subject->local->command, false);
    struct error *err = warm_up_environment(trial, folder, &plan);
    err = err ? err : prepare(trial);
    err =
        err ? err : run_untimed(trial, &plan, (struct command_options){.timeout_ns = config->local->timeout_ns}, &run);
    err = err ? err : end_run(trial);
    remove_tree(folder);
    err = err ? err : check_status(config, &run);
    return err ? error_prefix(err, "warming up") : NULL;
}

static struct error *begin_subject(struct trial *trial)
{
    const struct config *config = &trial->experiment->config;
    const struct subject *subject = trial->variant->subject;
    if (trial->variant->is_begun)
        return NULL;
    trial->variant->is_begun = true;
    trial->target->host->begun_count++;
    versions_before_setup(trial);
    struct error *err =
        run_helper(trial, "setup", subject->local->setup, GROUPS_OF_SETUP + (size_t)(subject - config->subjects.items));
    for (int64_t i = 0; !err && i < config->local->warmup_count; i++)
        err = warm_up(trial);
    return err ? err : versions_after_setup(trial);
}

static struct error *begin_run(struct trial *trial)
{
    for (const char *const *entry = trial->variant->subject->local->environment; entry && *entry; entry++)
        vec_push(&trial->heap, &trial->environment, *entry);
    return prepare(trial);
}

static struct error *start_subject(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct command_run *run = &trial->target->host->run;
    struct child_plan plan = plan_for(trial, trial->variant->subject->local->command, false);
    plan.environment =
        trial->environment.count && vec_push(&trial->heap, &trial->environment, NULL) ? trial->environment.items : NULL;
    // Searching PATH would be timed, and would favour whichever program comes first in it.
    plan.program = program_find(&trial->heap, plan.folder, plan.argv[0]);
    struct command_options options = {&trial->target->host->background, trial->launcher,
                                      experiment->config.local->timeout_ns, GROUP_OF_COMMAND};
    struct error *err = command_start(run, &plan, options);
    if (err)
        return err;
    trial->command = trial->target->host->running = run;
    trial->pid = run->child.pid;
    return profilers_do(trial, STEP_SPAWNED);
}

// A shell ends at once, while the server that it started may still be writing its results.
static struct error *end_gently(struct experiment *experiment, struct command_run *run)
{
    int64_t deadline_ns = machine_now_ns() + GRACE_NS;
    child_signal(&run->child, SIGTERM);
    struct error *err = await_end(experiment, deadline_ns, 0);
    while (!err && machine_now_ns() < deadline_ns && background_reap(run->options.background, run->child.pid))
        err = experiment_sleep(experiment, SECOND_NS / 100, 0);
    return err;
}

// A command that could not be started, or that a signal ended, has not done its work. A shell tells of both by a
// status.
static const char *status_of(const struct command_run *run)
{
    enum { CANNOT_RUN = 126, SIGNALLED = 128, MOST_SIGNALS = 64 };
    if (run->timed_out)
        return "timeout";
    if (run->status >= CANNOT_RUN && run->status != SIGNALLED && run->status <= SIGNALLED + MOST_SIGNALS)
        return "failed";
    return run->status ? TRIAL_NONZERO : TRIAL_OK;
}

// With a duration or a stopping condition the command may be a server, which we must end.
static struct error *await_subject(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct command_run *run = trial->target->host->running;
    int64_t duration_ns = experiment->config.duration_ns;
    struct error *err =
        await_end(experiment, duration_ns ? machine_now_ns() + duration_ns : NO_DEADLINE, UNTIL_STOPPED);
    bool ended_by_us = !err && !run->has_ended && !run->timed_out;
    int64_t end_ns = run->end_ns;
    if (ended_by_us)
        err = end_gently(experiment, run);
    trial->target->host->running = NULL;
    command_finish(run);
    run->end_ns = end_ns;
    if (err || ended_by_us)
        return err;
    if (run->left_processes && !run->timed_out)
        experiment_warn(experiment,
                        "%s left processes running. They were killed, and their work is not in its times: make it "
                        "`wait` for them, or start them in setup if they are to stay",
                        trial->variant->subject->name);
    trial->status = status_of(run);
    return check_status(&experiment->config, run);
}

static struct error *end_subject(struct trial *trial)
{
    if (!trial->variant->is_begun)
        return NULL;
    trial->variant->is_begun = false;
    struct error *err = run_helper(trial, "cleanup", trial->variant->subject->local->cleanup, GROUP_OF_COMMAND);
    // Subjects whose runs alternate may share a server that one of them set up.
    struct local_host *host = trial->target->host;
    host->begun_count--;
    for (size_t group = GROUPS_OF_SETUP; !host->begun_count && group < host->background.group_count; group++)
        background_kill(&host->background, group);
    return err ? error_prefix(err, "%s", trial->variant->subject->name) : NULL;
}

static struct error *release(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct local_host *host = trial->target->host;
    struct error *err = NULL;
    if (!host)
        return NULL;
    host->running = NULL;
    command_finish(&host->run);
    VEC_EACH (variant, &experiment->schedule.variants) {
        CLEANUP(trial_deinit) struct trial ending;
        trial_init(&ending, experiment, trial->target, variant);
        experiment_keep_error(experiment, &err, end_subject(&ending));
    }
    background_close(&host->background);
    close(host->null_fd);
    trial->target->host = NULL;
    return err;
}

static bool watch_command(struct experiment *experiment, int64_t *next_ns)
{
    const struct local_host *host = experiment->targets[0].host;
    if (!host || !host->running)
        return false;
    command_watch(host->running, next_ns);
    return !host->running->has_ended;
}

const struct platform local_platform = {
    .parse_config = local_parse_config,
    .on = {[PLATFORM_ATTACH] = attach,
           [PLATFORM_BEGIN_SUBJECT] = begin_subject,
           [PLATFORM_BEGIN_RUN] = begin_run,
           [PLATFORM_START_SUBJECT] = start_subject,
           [PLATFORM_AWAIT_SUBJECT] = await_subject,
           [PLATFORM_END_RUN] = end_run,
           [PLATFORM_END_SUBJECT] = end_subject,
           [PLATFORM_RELEASE] = release},
    .list_files = local_list_files,
    .watch_command = watch_command,
    .have_same_setup = local_have_same_setup,
    .conclude = causes_write,
};
