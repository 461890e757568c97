// The list of built-in profilers. A plugin of the same name takes precedence.
#include "experiment/runner/registry.h"

#include "base/text.h"
#include "experiment/plugin/plugin.h"
#include "read/experiment/layout.h"

#define PROFILERS(X) \
    X(android) \
    X(batterymanager) \
    X(batterystats) \
    X(frametimes) \
    X(garbagecollection) \
    X(perfetto) \
    X(perfume_js) \
    X(time) \
    X(process) \
    X(counters) \
    X(rapl) \
    X(metrics) \
    X(stacks) \
    X(traces)

#define DECLARE(name) extern const struct profiler_type name##_profiler;
PROFILERS(DECLARE)

#define LIST(name) &name##_profiler,
static const struct profiler_type *const types[] = {PROFILERS(LIST)};

static const char *const refused[][2] = {
    {"monsoon", "the Monsoon power monitor is hardware that tracelode does not drive; a plugin can, and 'perfetto' "
                "reads a phone's own power rails"},
    {"trepn", "Trepn is discontinued, and is not supported; 'batterymanager' measures power"},
};

static void fail_unknown(const struct config *config, struct section *all, const char *name)
{
    struct heap *heap = all->checker->heap;
    bool is_local = config->type == TYPE_LOCAL;
    struct nearest nearest = {.typed = bytes_of(name)};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (strcasecmp(name, refused[i][0]) == 0)
            section_fail(all, name, "%s", refused[i][1]);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i]->is_local == is_local)
            nearest_consider(&nearest, types[i]->name);
        else if (strcasecmp(name, types[i]->name) == 0)
            section_fail(all, name, "that profiler is for experiments on %s", is_local ? "Android" : "this machine");
    }
    struct name_list files = folder_names(heap, heap_format(heap, "%s/Plugins", all->checker->folders[0]), false);
    VEC_EACH (file, &files) {
        struct bytes stem = bytes_of(*file);
        if (bytes_drop_suffix(&stem, ".py"))
            nearest_consider(&nearest, heap_text(heap, stem));
    }
    section_fail(all, name, "no such profiler is built in, and there is no Plugins/%s.py; the nearest is '%s'", name,
                 nearest.word);
}

static const struct profiler_type *type_named(const struct config *config, struct section *parameters, const char *name)
{
    if (plugin_exists(parameters, name))
        return &plugin_profiler;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i]->is_local == (config->type == TYPE_LOCAL) && strcasecmp(name, types[i]->name) == 0)
            return types[i];
    return NULL;
}

static struct aggregator parse_aggregator(struct section *parameters, const char *key)
{
    const char *word = section_text(parameters, key, "default");
    bool is_off = strcasecmp(word, "none") == 0;
    return (struct aggregator){is_off,
                               is_off || strcasecmp(word, "default") == 0 ? NULL : section_file(parameters, key)};
}

static void add_profiler(struct config *config, struct section *top, struct section *all, const char *name)
{
    struct heap *heap = config->checker.heap;
    struct section parameters = section_child(all, name);
    const struct profiler_type *type = type_named(config, &parameters, name);
    if (!type) {
        fail_unknown(config, all, name);
        return;
    }
    struct profiler *profiler = HEAP_ARRAY(heap, struct profiler, 1);
    void *state = heap_alloc(heap, 1, type->state_bytes);
    if (!profiler || !state)
        return;
    *profiler = (struct profiler){type,
                                  type->name ? type->name : name,
                                  parameters.object,
                                  parse_aggregator(&parameters, "subject_aggregation"),
                                  parse_aggregator(&parameters, "experiment_aggregation"),
                                  state};
    if (!is_plain_name(name) || strchr(name, '/') || *name == '.' || strcmp(name, TRIAL_CONDITIONS) == 0 ||
        strcmp(name, "hooks") == 0)
        section_fail(all, name, "a profiler cannot have that name");
    VEC_EACH (other, &config->profilers)
        if (strcasecmp((*other)->name, profiler->name) == 0)
            section_fail(all, name, "that profiler is listed twice");
    if (type->needs_app && config->type == TYPE_HOOKS_ONLY)
        section_fail(all, name, "it measures an app, so the type must be native or web");
    if (type->configure)
        type->configure(profiler, &parameters, top);
    if (type != &plugin_profiler) // whose keys are its own
        section_close(&parameters);
    vec_push(heap, &config->profilers, profiler);
}

void registry_parse_profilers(struct config *config, struct section *top)
{
    struct section all = section_child(top, "profilers");
    bool has_time = false;
    for (void *at = json_object_iter(all.object); at; at = json_object_iter_next(all.object, at))
        has_time |= strcasecmp(json_object_iter_key(at), time_profiler.name) == 0;
    if (config->type == TYPE_LOCAL && !has_time)
        add_profiler(config, top, &all, time_profiler.name);
    for (void *at = json_object_iter(all.object); at; at = json_object_iter_next(all.object, at))
        add_profiler(config, top, &all, json_object_iter_key(at));
}
