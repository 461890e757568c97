#include "experiment/profiler.h"

#include "base/outfile.h"
#include "experiment/plugin/hooks.h"
#include "experiment/plugin/plugin.h"
#include "read/experiment/layout.h"

#include <ctype.h>

const char *const profiler_step_names[PROFILER_STEPS] = {
    "hello",          "dependencies",    "load",   "set_output",        "start_profiling", "spawned",
    "stop_profiling", "collect_results", "unload", "aggregate_subject", "aggregate_end",   "close",
};

struct profiler *config_profiler(const struct config *config, const struct profiler_type *type)
{
    VEC_EACH (profiler, &config->profilers)
        if ((*profiler)->type == type)
            return *profiler;
    return NULL;
}

static struct error *set_output(struct profiler *profiler, struct trial *trial)
{
    profiler->readings = (struct readings){.heap = &trial->heap};
    profiler->folder =
        heap_format(&trial->heap, "%s/%s/%s", trial->experiment->journal.folder, trial->arm->folder, profiler->name);
    return profiler->type->leaves_no_files && !profiler->of_subject.script ? NULL
                                                                           : outfile_make_folders(profiler->folder);
}

struct error *profiler_do(struct profiler *profiler, struct trial *trial, enum profiler_step step)
{
    struct error *err = step == STEP_SET_OUTPUT ? set_output(profiler, trial) : NULL;
    if (!err && step == STEP_START && profiler->type->needs_app && !trial->app)
        err = error_new("there is no app to measure");
    if (!err && profiler->type->on[step])
        err = profiler->type->on[step](profiler, trial);
    return err ? error_prefix(err, "profiler %s: %s", profiler->name, profiler_step_names[step]) : NULL;
}

struct error *profilers_do(struct trial *trial, enum profiler_step step)
{
    VEC_EACH (profiler, &trial->experiment->config.profilers) {
        if (step == STEP_LOAD) // one that fails half way is unloaded too
            trial->target->loaded_count++;
        struct error *err = profiler_do(*profiler, trial, step);
        if (err)
            return err;
    }
    return NULL;
}

struct error *profilers_aggregate_subject(struct trial *trial)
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
    VEC_EACH (arm, &experiment->schedule.arms) {
        CLEANUP(trial_deinit) struct trial trial;
        trial_init(&trial, experiment, &experiment->targets[arm->device], arm);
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

struct error *profilers_aggregate_end(struct experiment *experiment)
{
    struct error *err = NULL;
    VEC_EACH (profiler, &experiment->config.profilers)
        experiment_keep_error(experiment, &err, aggregate_one(experiment, *profiler));
    return err;
}

void profilers_close(struct experiment *experiment)
{
    CLEANUP(trial_deinit) struct trial trial;
    trial_init(&trial, experiment, NULL, NULL);
    VEC_EACH (profiler, &experiment->config.profilers)
        error_destroy(profiler_do(*profiler, &trial, STEP_CLOSE));
}

const char *profiler_file(const struct profiler *profiler, struct trial *trial, const char *prefix, const char *suffix)
{
    struct buffer path = {.heap = &trial->heap};
    buffer_format(&path, "%s/%s%s", profiler->folder, prefix, *prefix ? "_" : "");
    for (const char *c = trial->target->config->serial; *c; c++)
        buffer_add_char(&path, *c == ':' || *c == '/' ? '_' : *c);
    buffer_format(&path, "_%s_%lld.%s", trial->stamp, (long long)trial->run->id, suffix);
    return buffer_text(&path);
}

struct error *profiler_write_csv(const struct profiler *profiler, struct trial *trial, const char *prefix,
                                 struct bytes text)
{
    const char *path = profiler_file(profiler, trial, prefix, "csv");
    return heap_failed(&trial->heap) ? error_no_memory() : outfile_write(path, text);
}

struct error *profiler_write_value(const struct profiler *profiler, struct trial *trial, const char *prefix,
                                   const char *column, double value)
{
    struct buffer text = {.heap = &trial->heap};
    buffer_format(&text, "%s\n", column);
    add_csv_real(&text, value);
    buffer_add_char(&text, '\n');
    return profiler_write_csv(profiler, trial, prefix, buffer_bytes(&text));
}

const char *profiler_end_file(const struct profiler *profiler, struct trial *trial)
{
    struct buffer name = {.heap = &trial->heap};
    buffer_add_text(&name, "Aggregated_Results_");
    for (const char *c = profiler->name; *c; c++)
        buffer_add_char(&name, (char)(c == profiler->name ? toupper : tolower)((unsigned char)*c));
    buffer_add_text(&name, ".csv");
    return experiment_path(trial->experiment, &trial->heap, buffer_text(&name));
}
