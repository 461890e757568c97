#include "experiment/plugin/plugin.h"

#include "experiment/inventory.h"
#include "experiment/plugin/channel.h"
#include "experiment/words.h"
#include "io/small_file.h"
#include "read/experiment/layout.h"

struct plugin {
    const char *python_file; // or else
    const char *const *argv;
    struct channel channel;
    struct inventory before; // its folder as the run began; on the trial's heap
};

static const char *python_file_of(const struct checker *checker, const char *name)
{
    return checker_find(checker, heap_format(checker->heap, "Plugins/%s.py", name));
}

bool plugin_exists(struct section *parameters, const char *name)
{
    return python_file_of(parameters->checker, name) || json_object_get(parameters->object, "plugin");
}

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct plugin *plugin = profiler->state;
    struct checker *checker = parameters->checker;
    plugin->channel.timeout_ns = section_time_ns(parameters, "plugin_timeout", 0);
    if ((plugin->python_file = python_file_of(checker, profiler->name)) || !section_require(parameters, "plugin"))
        return;
    plugin->argv = section_command(parameters, "plugin");
    if (plugin->argv && !program_find(checker->heap, checker->folders[0], plugin->argv[0]))
        section_fail(parameters, "plugin", "there is no program '%s' that can be run", plugin->argv[0]);
}

void plugin_add_mentions(const struct profiler *profiler, struct heap *heap, struct word_list *words)
{
    const struct plugin *plugin = profiler->state;
    const char *line = json_string_value(json_object_get(profiler->parameters, "plugin"));
    struct word_list own = {0};
    if (plugin->python_file)
        vec_push(heap, words, plugin->python_file);
    words_add_mentioned(heap, line, &own);
    for (const char *const *word = plugin->argv; !line && word && *word; word++)
        vec_push(heap, &own, *word);
    // Its other arguments are often the files that it measures.
    for (size_t i = 0; i < own.count; i++)
        if (!i || name_is_of_code(own.items[i]))
            vec_push(heap, words, own.items[i]);
}

static struct error *open_plugin(struct profiler *profiler, struct trial *trial)
{
    struct plugin *plugin = profiler->state;
    if (plugin->channel.child.pid)
        return NULL;
    json_t *hello = json_pack("{ss so}", "name", profiler->name, "parameters",
                              profiler->parameters ? json_incref(profiler->parameters) : json_object());
    if (plugin->python_file)
        json_object_set_new(hello, "python_file", json_text(plugin->python_file));
    struct error *err = channel_open(&plugin->channel, trial->experiment, plugin->argv, hello);
    if (err)
        channel_close(&plugin->channel);
    return err;
}

static struct error *close_plugin(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    channel_close(&((struct plugin *)profiler->state)->channel);
    return NULL;
}

static struct error *tell(struct profiler *profiler, json_t *request)
{
    CLEANUP(json_release) json_t *reply = NULL;
    return channel_call(&((struct plugin *)profiler->state)->channel, request, 0, &reply);
}

#define PLAIN_STEP(function, step) \
    static struct error *function(struct profiler *profiler, struct trial *trial) \
    { \
        return tell(profiler, request_about(profiler_step_names[step], trial)); \
    }
PLAIN_STEP(load, STEP_LOAD)
PLAIN_STEP(start, STEP_START)
PLAIN_STEP(stop, STEP_STOP)
PLAIN_STEP(unload, STEP_UNLOAD)
PLAIN_STEP(end_subject, STEP_AGGREGATE_SUBJECT)

// Android Runner's classes have no such method, and the command's time is running.
static struct error *spawned(struct profiler *profiler, struct trial *trial)
{
    const struct plugin *plugin = profiler->state;
    return plugin->python_file ? NULL : tell(profiler, request_about(profiler_step_names[STEP_SPAWNED], trial));
}

static struct error *dependencies(struct profiler *profiler, struct trial *trial)
{
    struct experiment *experiment = trial->experiment;
    struct plugin *plugin = profiler->state;
    CLEANUP(json_release) json_t *reply = NULL;
    struct error *err = channel_call(&plugin->channel, request_about("dependencies", trial), 0, &reply);
    const json_t *packages = json_object_get(reply, "packages");
    for (size_t i = 0; !err && i < json_array_size(packages); i++) {
        const char *package = json_string_value(json_array_get(packages, i));
        if (!package)
            return error_new("\"packages\" must be a list of names");
        vec_push(&experiment->heap, &experiment->packages, heap_text(&experiment->heap, bytes_of(package)));
    }
    return err;
}

static struct error *set_output(struct profiler *profiler, struct trial *trial)
{
    struct plugin *plugin = profiler->state;
    plugin->before = (struct inventory){.paths.heap = &trial->heap};
    inventory_take(&plugin->before, profiler->folder, NULL);
    json_t *request = request_about("set_output", trial);
    json_object_set_new(request, "folder", json_text(profiler->folder));
    return tell(profiler, request);
}

// Android Runner's plugins report nothing, but most write a CSV file of samples for each run.
static void read_new_files(struct profiler *profiler, struct trial *trial)
{
    const struct plugin *plugin = profiler->state;
    struct names names = folder_names(&trial->heap, profiler->folder, false);
    VEC_EACH (name, &names) {
        if (!bytes_ends(bytes_of(*name), ".csv") || inventory_find(&plugin->before, bytes_of(*name)))
            continue;
        CLEANUP(buffer_deinit) struct buffer text = {.heap = &trial->heap};
        const char *path = heap_format(&trial->heap, "%s/%s", profiler->folder, *name);
        struct error *err = small_file_read((struct file_ref){path, 0}, &text);
        if (err)
            experiment_warn(trial->experiment, "%s gives no metrics: %s", path, err->message);
        else
            readings_add_means(&profiler->readings, buffer_bytes(&text));
        error_destroy(err);
    }
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    struct plugin *plugin = profiler->state;
    CLEANUP(json_release) json_t *reply = NULL;
    struct error *err = channel_call(&plugin->channel, request_about("collect_results", trial), 0, &reply);
    if (err || json_object_get(reply, "metrics"))
        return err ? err : reply_take_metrics(reply, &profiler->readings);
    read_new_files(profiler, trial);
    if (profiler->readings.excess_count)
        experiment_warn(
            trial->experiment,
            "%s: its files are past the limit of 1,024 metrics in a run; the later columns are not in runs.csv",
            profiler->name);
    return NULL;
}

static struct error *end_experiment(struct profiler *profiler, struct trial *trial)
{
    json_t *request = request_about("aggregate_end", trial);
    json_object_set_new(request, "folder", json_text(experiment_path(trial->experiment, &trial->heap, DATA_FOLDER)));
    json_object_set_new(request, "file", json_text(profiler_end_file(profiler, trial)));
    return tell(profiler, request);
}

const struct profiler_type plugin_profiler = {
    .state_bytes = sizeof(struct plugin),
    .configure = configure,
    .on = {[STEP_OPEN] = open_plugin,
           [STEP_DEPENDENCIES] = dependencies,
           [STEP_LOAD] = load,
           [STEP_SET_OUTPUT] = set_output,
           [STEP_START] = start,
           [STEP_SPAWNED] = spawned,
           [STEP_STOP] = stop,
           [STEP_COLLECT] = collect,
           [STEP_UNLOAD] = unload,
           [STEP_AGGREGATE_SUBJECT] = end_subject,
           [STEP_AGGREGATE_END] = end_experiment,
           [STEP_CLOSE] = close_plugin},
};
