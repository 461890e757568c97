// The order of everything that an experiment does. It is Android Runner's, on which users' hooks and plugins rely.
#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/plugin/hooks.h"
#include "experiment/profiler.h"
#include "experiment/stopping.h"
#include "experiment/versions.h"
#include "experiment/wait.h"

struct action {
    enum { BY_STAGE, BY_HOOK, BY_PROFILERS, ARM_CONDITION, DISARM_CONDITION } by;
    int step;
};

static const struct action device_actions[] = {{BY_PROFILERS, STEP_LOAD}, {BY_STAGE, STAGE_BEGIN_DEVICE}};

static const struct action run_actions[] = {
    {BY_PROFILERS, STEP_SET_OUTPUT},
    {BY_STAGE, STAGE_BEGIN_RUN},
    {BY_HOOK, HOOK_BEFORE_RUN},
    {BY_STAGE, STAGE_LAUNCH},
    {BY_HOOK, HOOK_AFTER_LAUNCH},
    {BY_STAGE, STAGE_QUIETEN},
    {ARM_CONDITION, 0},
    {BY_PROFILERS, STEP_START},
    {BY_STAGE, STAGE_PLAY},
    {BY_HOOK, HOOK_INTERACTION},
    {BY_STAGE, STAGE_DWELL},
    {BY_PROFILERS, STEP_STOP},
    {DISARM_CONDITION, 0},
    {BY_STAGE, STAGE_RESTORE},
    {BY_HOOK, HOOK_BEFORE_CLOSE},
    {BY_STAGE, STAGE_CLOSE},
    {BY_HOOK, HOOK_AFTER_RUN},
    {BY_PROFILERS, STEP_COLLECT},
};

static struct error *stage_do(struct trial *trial, enum stage_step step)
{
    const struct stage *stage = trial->experiment->stage;
    return stage->on[step] ? stage->on[step](trial) : NULL;
}

static struct error *act(struct trial *trial, const struct action *actions, size_t count)
{
    struct error *err = NULL;
    for (const struct action *action = actions; !err && action < actions + count; action++) {
        if ((err = experiment_check_interrupt(trial->experiment)))
            break;
        if (action->by == BY_STAGE)
            err = stage_do(trial, action->step);
        else if (action->by == BY_HOOK)
            err = hooks_run(trial, action->step);
        else if (action->by == BY_PROFILERS)
            err = profilers_do(trial, action->step);
        else
            stopping_arm(trial->experiment, action->by == ARM_CONDITION ? trial : NULL);
    }
    return !err && heap_failed(&trial->heap) ? error_no_memory() : err;
}

static struct error *begin_device(struct target *target, size_t device)
{
    if (target->is_begun)
        return NULL;
    target->is_begun = true;
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, target->experiment, target, NULL);
    size_t done, left;
    schedule_count_device(&target->experiment->schedule, device, &done, &left);
    struct error *err = act(&trial, device_actions, COUNT_OF(device_actions));
    return err || done ? err : hooks_run(&trial, HOOK_BEFORE_EXPERIMENT);
}

// What follows a subject's last run and a device's. The journal says until the end that it is owed.
static struct error *close_arm(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    size_t done, left;
    schedule_count_device(&experiment->schedule, trial->arm->device, &done, &left);
    struct error *err = stage_do(trial, STAGE_END_SUBJECT);
    err = err ? err : profilers_aggregate_subject(trial);
    err = err || left ? err : hooks_run(trial, HOOK_AFTER_EXPERIMENT);
    if (err)
        return err;
    experiment->journal.unclosed = false;
    return journal_save(&experiment->journal, true);
}

static struct error *close_owed_arm(struct experiment *experiment)
{
    struct schedule *schedule = &experiment->schedule;
    struct arm *arm = &schedule->arms.items[schedule->runs.items[schedule->done_count - 1].arm];
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, &experiment->targets[arm->device], arm);
    struct error *err = begin_device(trial.target, arm->device);
    err = err ? err : profilers_do(&trial, STEP_SET_OUTPUT);
    return err ? err : close_arm(&trial);
}

static void record_run(struct trial *trial)
{
    struct journal *journal = &trial->experiment->journal;
    size_t before = journal->rows.count;
    VEC_EACH (profiler, &trial->experiment->config.profilers)
        journal_add(journal, trial->status, (*profiler)->name, &(*profiler)->readings);
    journal_add(journal, trial->status, "hooks", &trial->from_hooks);
    journal_add(journal, trial->status, TRIAL_CONDITIONS, &trial->conditions);
    if (journal->rows.count == before)
        journal_add(journal, trial->status, "", NULL);
}

// What a run that failed has left going. Profilers may hold the trial until they stop, so it must still be there.
static void release_device(struct trial *trial, struct error **err)
{
    struct experiment *experiment = trial->experiment;
    struct target *target = trial->target;
    experiment->is_cleaning_up = true;
    stopping_arm(experiment, NULL);
    experiment_keep_error(experiment, err, stage_do(trial, STAGE_RELEASE));
    struct profiler *const *profilers = experiment->config.profilers.items;
    for (size_t i = 0; i < target->loaded_count; i++)
        experiment_keep_error(experiment, err, profiler_do(profilers[i], trial, STEP_STOP));
    for (size_t i = 0; i < target->loaded_count; i++)
        experiment_keep_error(experiment, err, profiler_do(profilers[i], trial, STEP_UNLOAD));
    target->loaded_count = 0;
}

static struct error *measure(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct schedule *schedule = &experiment->schedule;
    const struct arm *arm = trial->arm;
    experiment_log(experiment, "run %lld (%zu of %zu): %s on %s", (long long)trial->run->id, schedule->done_count + 1,
                   schedule->runs.count, arm->subject->name, trial->target->config->name);
    struct error *err = stage_do(trial, STAGE_BEGIN_SUBJECT);
    int64_t start_ns = machine_now_ns();
    err = err ? err : journal_begin_run(&experiment->journal);
    if (!err && experiment->journal.leaves_files)
        err = outfile_make_folders(experiment_path(experiment, &trial->heap, arm->folder));
    err = err ? err : act(trial, run_actions, COUNT_OF(run_actions));
    if (err || (err = versions_after_run(trial)))
        return error_prefix(err, "%s, run %lld", arm->subject->name, (long long)trial->run->repetition);
    record_run(trial);
    schedule_advance(schedule, machine_now_ns() - start_ns + experiment->config.pause_ns);
    experiment->journal.unclosed = arm->done_count == arm->planned_count;
    return journal_save(&experiment->journal, experiment->journal.unclosed);
}

static struct error *make_run(struct experiment *experiment)
{
    struct schedule *schedule = &experiment->schedule;
    schedule_extend(schedule);
    experiment->observer.progress(experiment->observer.context, schedule);
    const struct planned_run *run = &schedule->runs.items[schedule->done_count];
    struct arm *arm = &schedule->arms.items[run->arm];
    struct error *err = begin_device(&experiment->targets[arm->device], arm->device);
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, &experiment->targets[arm->device], arm);
    trial.run = run;
    err = err ? err : measure(&trial);
    trial.run = NULL;
    err = err ? err : stage_do(&trial, STAGE_END_RUN);
    if (!err && experiment->config.pause_ns && schedule->done_count < schedule->runs.count)
        err = experiment_sleep(experiment, experiment->config.pause_ns, 0);
    err = err || !experiment->journal.unclosed ? err : close_arm(&trial);
    if (err)
        release_device(&trial, &err);
    return err;
}

static struct error *attach_devices(struct experiment *experiment)
{
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, NULL, NULL);
    struct error *err = profilers_do(&trial, STEP_OPEN);
    err = err ? err : profilers_do(&trial, STEP_DEPENDENCIES);
    for (size_t device = 0; !err && device < experiment->config.devices.count; device++) {
        size_t done, left;
        schedule_count_device(&experiment->schedule, device, &done, &left);
        trial.target = &experiment->targets[device];
        // One that has finished need not be there any more, unless it was left changed.
        if (left || experiment->journal.unclosed || json_object_size(experiment->journal.changes))
            err = stage_do(&trial, STAGE_ATTACH);
    }
    return err;
}

struct error *loop_run(struct experiment *experiment)
{
    struct schedule *schedule = &experiment->schedule;
    experiment_log(experiment, "%zu runs, of which %zu are done; order %s, seed %lld", schedule->runs.count,
                   schedule->done_count, run_order_names[experiment->config.order], (long long)schedule->seed);
    struct error *err = attach_devices(experiment);
    if (!err && experiment->journal.unclosed && schedule->done_count)
        err = close_owed_arm(experiment);
    while (!err && schedule->done_count < schedule->runs.count)
        err = make_run(experiment);
    if (!err)
        experiment->observer.progress(experiment->observer.context, schedule);
    for (size_t device = 0; device < experiment->config.devices.count; device++) {
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, experiment, &experiment->targets[device], NULL);
        release_device(&trial, &err);
    }
    experiment->is_cleaning_up = false;
    return err ? err : profilers_aggregate_end(experiment);
}
