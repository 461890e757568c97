// Makes each call to each profiler once, and goes on after those that fail.
#include "base/outfile.h"
#include "experiment/profiler.h"
#include "experiment/wait.h"
#include "read/experiment/layout.h"

#define REPORT_FILE "Test_results.txt"

static const enum profiler_step steps[] = {STEP_OPEN,   STEP_DEPENDENCIES, STEP_LOAD,    STEP_SET_OUTPUT,
                                           STEP_START,  STEP_STOP,         STEP_COLLECT, STEP_AGGREGATE_SUBJECT,
                                           STEP_UNLOAD, STEP_AGGREGATE_END};

// Returns how many calls failed.
static size_t test_profiler(struct trial *trial, struct profiler *profiler, struct buffer *report)
{
    size_t failed = 0;
    const struct planned_run run = {0, 1, 0};
    buffer_format(report, "%s on %s\n", profiler->name, trial->target->config->name);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        trial->run = steps[i] >= STEP_SET_OUTPUT && steps[i] <= STEP_COLLECT ? &run : NULL;
        struct error *err = profiler_do(profiler, trial, steps[i]);
        buffer_format(report, "  %s: %s\n", profiler_step_names[steps[i]], err ? err->message : "ok");
        if (!err && steps[i] == STEP_START)
            err = experiment_settle(trial->experiment, 5, 0);
        failed += err != NULL;
        error_destroy(err);
        if (err && steps[i] == STEP_OPEN)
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
        struct arm arm = {
            .device = device,
            .subject = &subject,
            .folder = heap_format(&experiment->heap, DATA_FOLDER "/%s/test", config->devices.items[device].name)};
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, experiment, &experiment->targets[device], &arm);
        err = experiment->stage->on[STAGE_ATTACH](&trial);
        for (size_t i = 0; !err && i < config->profilers.count; i++)
            failed += test_profiler(&trial, config->profilers.items[i], &report);
        experiment_keep_error(experiment, &err, experiment->stage->on[STAGE_RELEASE](&trial));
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
