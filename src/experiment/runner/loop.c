// The order of everything that an experiment does. It is Android Runner's, on which users' hooks and plugins rely.
#include "experiment/runner/loop.h"

#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/core/versions.h"
#include "experiment/core/wait.h"
#include "experiment/plugin/plugin.h"
#include "experiment/profiler.h"
#include "read/experiment/layout.h"

struct loop_action {
    enum { BY_PLATFORM, BY_HOOK, BY_PROFILERS, ENABLE_STOP_CONDITION, DISABLE_STOP_CONDITION } by;
    int step;
};

static const struct loop_action device_actions[] = {{BY_PROFILERS, STEP_LOAD}, {BY_PLATFORM, PLATFORM_BEGIN_DEVICE}};

static const struct loop_action run_actions[] = {
    {BY_PROFILERS, STEP_SET_OUTPUT},
    {BY_PLATFORM, PLATFORM_BEGIN_RUN},
    {BY_HOOK, HOOK_BEFORE_RUN},
    {BY_PLATFORM, PLATFORM_LAUNCH},
    {BY_HOOK, HOOK_AFTER_LAUNCH},
    {BY_PLATFORM, PLATFORM_BEFORE_PROFILING},
    {ENABLE_STOP_CONDITION, 0},
    {BY_PROFILERS, STEP_START},
    {BY_PLATFORM, PLATFORM_START_SUBJECT},
    {BY_HOOK, HOOK_INTERACTION},
    {BY_PLATFORM, PLATFORM_AWAIT_SUBJECT},
    {BY_PROFILERS, STEP_STOP},
    {DISABLE_STOP_CONDITION, 0},
    {BY_PLATFORM, PLATFORM_AFTER_PROFILING},
    {BY_HOOK, HOOK_BEFORE_CLOSE},
    {BY_PLATFORM, PLATFORM_CLOSE},
    {BY_HOOK, HOOK_AFTER_RUN},
    {BY_PROFILERS, STEP_COLLECT},
};

static struct error *platform_do(struct trial *trial, enum platform_step step)
{
    const struct platform *platform = trial->experiment->platform;
    return platform->on[step] ? platform->on[step](trial) : NULL;
}

static struct error *perform(struct trial *trial, const struct loop_action *actions, size_t count)
{
    struct error *err = NULL;
    for (const struct loop_action *action = actions; !err && action < actions + count; action++) {
        if ((err = experiment_check_interrupt(trial->experiment)))
            break;
        if (action->by == BY_PLATFORM)
            err = platform_do(trial, action->step);
        else if (action->by == BY_HOOK)
            err = hooks_run(trial, action->step);
        else if (action->by == BY_PROFILERS)
            err = profilers_do(trial, action->step);
        else
            stop_condition_enable(trial->experiment, action->by == ENABLE_STOP_CONDITION ? trial : NULL);
    }
    return !err && heap_failed(&trial->heap) ? error_no_memory() : err;
}

// ---- Aggregating, by the profiler's own step or by the user's script

static struct error *profilers_aggregate_subject(struct trial *trial)
{
    struct error *err = NULL;
    VEC_EACH (each, &trial->experiment->config.profilers) {
        struct profiler *profiler = *each;
        if (!err && profiler->of_subject.script)
            err = hooks_aggregate(trial, profiler->of_subject.script, profiler->folder, NULL);
        else if (!err && !profiler->of_subject.is_off)
            err = profiler_do(profiler, trial, STEP_AGGREGATE_SUBJECT);
    }
    return err;
}

// A plugin's final file is made from its subjects' files, so those must be there even if nobody asked for them.
static struct error *aggregate_subjects_now(struct experiment *experiment, struct profiler *profiler)
{
    struct error *err = NULL;
    VEC_EACH (variant, &experiment->schedule.variants) {
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, experiment, &experiment->targets[variant->device], variant);
        err = err ? err : profiler_do(profiler, &trial, STEP_SET_OUTPUT);
        err = err ? err : profiler_do(profiler, &trial, STEP_AGGREGATE_SUBJECT);
    }
    return err;
}

static struct error *aggregate_one(struct experiment *experiment, struct profiler *profiler)
{
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, NULL, NULL);
    bool is_plugin = profiler->type == &plugin_profiler;
    if (profiler->of_experiment.script)
        return hooks_aggregate(&trial, profiler->of_experiment.script,
                               experiment_path(experiment, &trial.heap, DATA_FOLDER),
                               profiler_end_file(profiler, &trial));
    if (profiler->of_experiment.is_off)
        return NULL;
    if (is_plugin && profiler->of_subject.script) {
        experiment_log(experiment, "%s is not aggregated, as a script aggregated its subjects", profiler->name);
        return NULL;
    }
    struct error *err = is_plugin && profiler->of_subject.is_off ? aggregate_subjects_now(experiment, profiler) : NULL;
    return err ? err : profiler_do(profiler, &trial, STEP_AGGREGATE_END);
}

static struct error *profilers_aggregate_end(struct experiment *experiment)
{
    struct error *err = NULL;
    VEC_EACH (profiler, &experiment->config.profilers)
        experiment_keep_error(experiment, &err, aggregate_one(experiment, *profiler));
    return err;
}

// ---- The runs

static struct error *begin_device(struct run_target *target, size_t device)
{
    if (target->is_begun)
        return NULL;
    target->is_begun = true;
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, target->experiment, target, NULL);
    size_t done, left;
    schedule_count_device(&target->experiment->schedule, device, &done, &left);
    struct error *err = perform(&trial, device_actions, COUNT_OF(device_actions));
    return err || done ? err : hooks_run(&trial, HOOK_BEFORE_EXPERIMENT);
}

// What follows a subject's last run and a device's. Until that is done the journal is `unclosed`, so a resumed
// experiment does it first.
static struct error *finish_variant(struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    size_t done, left;
    schedule_count_device(&experiment->schedule, trial->variant->device, &done, &left);
    struct error *err = platform_do(trial, PLATFORM_END_SUBJECT);
    err = err ? err : profilers_aggregate_subject(trial);
    err = err || left ? err : hooks_run(trial, HOOK_AFTER_EXPERIMENT);
    if (err)
        return err;
    experiment->journal.unclosed = false;
    return journal_save(&experiment->journal, true);
}

static struct error *finish_interrupted_variant(struct experiment *experiment)
{
    struct schedule *schedule = &experiment->schedule;
    struct variant *variant = &schedule->variants.items[schedule->runs.items[schedule->done_count - 1].variant];
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, &experiment->targets[variant->device], variant);
    struct error *err = begin_device(trial.target, variant->device);
    err = err ? err : profilers_do(&trial, STEP_SET_OUTPUT);
    return err ? err : finish_variant(&trial);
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

// Stops whatever is still running on the device. After a failed run, pass its trial: profilers use it until they stop.
static void release_device(struct trial *trial, struct error **err)
{
    struct experiment *experiment = trial->experiment;
    struct run_target *target = trial->target;
    experiment->is_cleaning_up = true;
    stop_condition_enable(experiment, NULL);
    experiment_keep_error(experiment, err, platform_do(trial, PLATFORM_RELEASE));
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
    const struct variant *variant = trial->variant;
    experiment_log(experiment, "run %lld (%zu of %zu): %s on %s", (long long)trial->run->id, schedule->done_count + 1,
                   schedule->runs.count, variant->subject->name, trial->target->config->name);
    struct error *err = platform_do(trial, PLATFORM_BEGIN_SUBJECT);
    int64_t start_ns = machine_now_ns();
    err = err ? err : journal_begin_run(&experiment->journal);
    if (!err && experiment->journal.leaves_files)
        err = outfile_make_folders(experiment_path(experiment, &trial->heap, variant->folder));
    err = err ? err : perform(trial, run_actions, COUNT_OF(run_actions));
    if (err || (err = versions_after_run(trial)))
        return error_prefix(err, "%s, run %lld", variant->subject->name, (long long)trial->run->repetition);
    record_run(trial);
    schedule_advance(schedule, machine_now_ns() - start_ns + experiment->config.pause_ns);
    experiment->journal.unclosed = variant->done_count == variant->planned_count;
    return journal_save(&experiment->journal, experiment->journal.unclosed);
}

static struct error *make_run(struct experiment *experiment)
{
    struct schedule *schedule = &experiment->schedule;
    schedule_extend(schedule);
    experiment->observer.progress(experiment->observer.context, schedule);
    const struct planned_run *run = &schedule->runs.items[schedule->done_count];
    struct variant *variant = &schedule->variants.items[run->variant];
    struct error *err = begin_device(&experiment->targets[variant->device], variant->device);
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, &experiment->targets[variant->device], variant);
    trial.run = run;
    err = err ? err : measure(&trial);
    trial.run = NULL;
    err = err ? err : platform_do(&trial, PLATFORM_END_RUN);
    if (!err && experiment->config.pause_ns && schedule->done_count < schedule->runs.count)
        err = experiment_sleep(experiment, experiment->config.pause_ns, 0);
    err = err || !experiment->journal.unclosed ? err : finish_variant(&trial);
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
            err = platform_do(&trial, PLATFORM_ATTACH);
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
        err = finish_interrupted_variant(experiment);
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

// ---- Testing plugins

#define REPORT_FILE "Test_results.txt"

static const enum profiler_step tested_steps[] = {STEP_OPEN,   STEP_DEPENDENCIES, STEP_LOAD,    STEP_SET_OUTPUT,
                                                  STEP_START,  STEP_STOP,         STEP_COLLECT, STEP_AGGREGATE_SUBJECT,
                                                  STEP_UNLOAD, STEP_AGGREGATE_END};

// Returns how many calls failed.
static size_t test_profiler(struct trial *trial, struct profiler *profiler, struct buffer *report)
{
    size_t failed = 0;
    const struct planned_run run = {0, 1, 0};
    buffer_format(report, "%s on %s\n", profiler->name, trial->target->config->name);
    for (size_t i = 0; i < COUNT_OF(tested_steps); i++) {
        trial->run = tested_steps[i] >= STEP_SET_OUTPUT && tested_steps[i] <= STEP_COLLECT ? &run : NULL;
        struct error *err = profiler_do(profiler, trial, tested_steps[i]);
        buffer_format(report, "  %s: %s\n", profiler_step_names[tested_steps[i]], err ? err->message : "ok");
        if (!err && tested_steps[i] == STEP_START)
            err = experiment_settle(trial->experiment, 5, 0);
        failed += err != NULL;
        error_destroy(err);
        if (err && tested_steps[i] == STEP_OPEN)
            break;
    }
    trial->run = NULL;
    return failed;
}

struct error *plugintest_run(struct experiment *experiment)
{
    const struct config *config = &experiment->config;
    const struct subject subject = {
        .name = "test", .slug = "test", .package = config->subjects.count ? config->subjects.items->package : NULL};
    struct buffer report = {.heap = &experiment->heap};
    struct error *err = NULL;
    size_t failed = 0;
    for (size_t device = 0; !err && device < config->devices.count; device++) {
        struct variant variant = {
            .device = device,
            .subject = &subject,
            .folder = heap_format(&experiment->heap, DATA_FOLDER "/%s/test", config->devices.items[device].name)};
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, experiment, &experiment->targets[device], &variant);
        err = experiment->platform->on[PLATFORM_ATTACH](&trial);
        for (size_t i = 0; !err && i < config->profilers.count; i++)
            failed += test_profiler(&trial, config->profilers.items[i], &report);
        experiment_keep_error(experiment, &err, experiment->platform->on[PLATFORM_RELEASE](&trial));
        if (!err && experiment->interrupts_seen)
            err = error_new("interrupted");
    }
    experiment_keep_error(
        experiment, &err,
        outfile_write(experiment_path(experiment, &experiment->heap, REPORT_FILE), buffer_bytes(&report)));
    if (!err && failed)
        err =
            error_new("%zu of the calls failed; %s/" REPORT_FILE " has the reasons", failed, experiment->journal.shown);
    return err;
}
