#include "experiment/plugin/hooks.h"

#include "experiment/plugin/channel.h"
#include "experiment/profiler.h"
#include "experiment/wait.h"

struct hooks {
    struct channel channel;
};

static void add_script(json_t *scripts, const char *path)
{
    if (path)
        json_array_append_new(scripts, json_text(path));
}

struct error *hooks_open(struct experiment *experiment)
{
    const struct config *config = &experiment->config;
    CLEANUP(json_release) json_t *scripts = json_array();
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        VEC_EACH (script, &config->scripts[hook])
            add_script(scripts, script->path);
    VEC_EACH (profiler, &config->profilers) {
        add_script(scripts, (*profiler)->of_subject.script);
        add_script(scripts, (*profiler)->of_experiment.script);
    }
    if (!json_array_size(scripts))
        return NULL;
    if (!(experiment->hooks = HEAP_ARRAY(&experiment->heap, struct hooks, 1)))
        return error_no_memory();
    experiment->hooks->channel.can_cancel = true;
    json_t *hello = json_pack("{sO sO?}", "scripts", scripts, "apps", json_object_get(config->root, "apps"));
    struct error *err = channel_open(&experiment->hooks->channel, experiment, NULL, hello);
    return err ? error_prefix(err, "scripts") : NULL;
}

void hooks_close(struct experiment *experiment)
{
    if (experiment->hooks)
        channel_close(&experiment->hooks->channel);
}

static struct error *run_script(struct trial *trial, enum hook hook, const struct script *script)
{
    struct experiment *experiment = trial->experiment;
    experiment_log(experiment, "hook %s: %s", hook_names[hook], script->path);
    json_t *request = request_about("run_script", trial);
    json_object_set_new(request, "hook", json_string(hook_names[hook]));
    json_object_set_new(request, "path", json_text(script->path));
    json_object_set_new(request, "timeout_s", json_real((double)script->timeout_ns / 1e9));
    json_object_set_new(request, "logcat_regex", json_text(script->logcat_regex));
    CLEANUP(json_release) json_t *reply = NULL;
    struct error *err =
        channel_call(&experiment->hooks->channel, request, hook == HOOK_INTERACTION ? UNTIL_STOPPED : 0, &reply);
    err = err ? err : reply_take_metrics(reply, &trial->from_hooks);
    experiment->is_stopped |= json_is_true(json_object_get(reply, "stopped"));
    return err ? error_prefix(err, "hook %s", hook_names[hook]) : NULL;
}

struct error *hooks_run(struct trial *trial, enum hook hook)
{
    struct error *err = NULL;
    VEC_EACH (script, &trial->experiment->config.scripts[hook])
        if (!err && !(hook == HOOK_INTERACTION && trial->experiment->is_stopped))
            err = run_script(trial, hook, script);
    return err;
}

struct error *hooks_aggregate(struct trial *trial, const char *script, const char *folder, const char *file)
{
    json_t *request = json_pack("{ss so s[oo*]}", "call", "run_script", "path", json_text(script), "arguments",
                                json_text(folder), file ? json_text(file) : NULL);
    CLEANUP(json_release) json_t *reply = NULL;
    struct error *err = channel_call(&trial->experiment->hooks->channel, request, 0, &reply);
    return err ? error_prefix(err, "aggregating") : NULL;
}
