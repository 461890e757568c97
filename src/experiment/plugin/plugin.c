// Each plugin, and the host of Python scripts (host.py), is a child process that answers each line of JSON with one.
// docs/experiments/plugins.md defines the protocol.
#include "experiment/plugin/plugin.h"

#include "base/child.h"
#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/core/inventory.h"
#include "experiment/core/wait.h"
#include "experiment/core/words.h"
#include "io/source.h"
#include "read/experiment/layout.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// ---- The channel to such a process

enum { PROTOCOL_VERSION = 1 };

// Start one zeroed.
struct channel {
    struct experiment *experiment;
    struct child child;
    struct buffer input;
    int64_t timeout_ns; // for each reply; 0 for none
    bool can_cancel;    // it takes "cancel" as the order to answer at once
    bool owes_reply;    // to a call that was given up
};

#define CLEAN_UP_LIMIT_NS (60 * SECOND_NS)
#define EXIT_LIMIT_NS (3 * SECOND_NS)
enum { LONGEST_REPLY = 16 * MIB, QUOTED_BYTES = 80 };

// The text of host.py. The build makes it.
extern const char python_host[];

// Returns its exit status.
static int end_program(struct channel *channel, int64_t grace_ns)
{
    struct child *child = &channel->child;
    close(child->pipes[0]);
    child->pipes[0] = -1;
    siginfo_t ended = {0};
    for (int64_t deadline_ns = machine_now_ns() + grace_ns; machine_now_ns() < deadline_ns; usleep(2000))
        if (waitid(P_PID, (id_t)child->pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
            break;
    if (!ended.si_pid)
        child_signal(child, SIGKILL);
    return child_wait(child);
}

// Lets the program end, and ends it if it does not.
static void channel_close(struct channel *channel)
{
    if (channel->child.pid)
        end_program(channel, EXIT_LIMIT_NS);
}

static struct error *ended_early(struct channel *channel)
{
    return error_new("the program ended without an answer, with status %d", end_program(channel, EXIT_LIMIT_NS));
}

static bool send_line(struct channel *channel, const char *line)
{
    return !write_fully(channel->child.pipes[0], bytes_of(line)) && !write_fully(channel->child.pipes[0], BYTES("\n"));
}

static void cancel(struct channel *channel)
{
    if (channel->can_cancel && channel->child.pid)
        send_line(channel, "{\"call\": \"cancel\"}");
}

// Reads until the input has a whole line, and gives its size with the line break.
static struct error *await_line(struct channel *channel, unsigned until, size_t *size)
{
    struct buffer *input = &channel->input;
    int64_t limit_ns = channel->timeout_ns;
    if (channel->experiment->is_cleaning_up && (!limit_ns || limit_ns > CLEAN_UP_LIMIT_NS))
        limit_ns = CLEAN_UP_LIMIT_NS;
    struct wait_options wait = {channel->child.pipes[1], limit_ns ? machine_now_ns() + limit_ns : NO_DEADLINE, until,
                                false};
    const char *end;
    for (size_t seen = 0; !(end = bytes_find(bytes_after(buffer_bytes(input), seen), "\n"));) {
        seen = input->count;
        struct error *err = experiment_wait(channel->experiment, &wait);
        if (err)
            return err;
        if (input->count > LONGEST_REPLY || (!wait.is_readable && machine_now_ns() >= wait.deadline_ns)) {
            end_program(channel, 0);
            return wait.is_readable ? error_new("its answer is longer than 16 MiB")
                                    : error_new("there was no answer within %g s", (double)limit_ns / 1e9);
        }
        if (!wait.is_readable) {
            cancel(channel);
            wait.until = 0;
            continue;
        }
        char piece[4 * KIB];
        ssize_t count = read(wait.fd, piece, sizeof piece);
        if (count == 0 || (count < 0 && errno != EINTR))
            return ended_early(channel);
        buffer_add(input, (struct bytes){piece, count < 0 ? 0 : (size_t)count});
    }
    *size = (size_t)(end + 1 - input->items);
    return NULL;
}

static struct error *await_reply(struct channel *channel, unsigned until, json_t **reply)
{
    size_t size = 0;
    struct error *err = await_line(channel, until, &size);
    if ((channel->owes_reply = err)) {
        cancel(channel);
        return err;
    }
    struct buffer *input = &channel->input;
    *reply = json_loadb(input->items, size, 0, NULL);
    if (!json_is_object(*reply)) {
        err = error_new("its answer is not a JSON object: '%.*s'. Anything else belongs on standard error",
                        (int)min_size(size - 1, QUOTED_BYTES), input->items);
        end_program(channel, EXIT_LIMIT_NS); // which line answers which call can no longer be told
    }
    memmove(input->items, input->items + size, input->count -= size);
    return err;
}

// It takes over the request. `until` is as in struct wait_options. The caller releases the reply; one with "error"
// fails.
static struct error *channel_call(struct channel *channel, json_t *request, unsigned until, json_t **reply)
{
    char *line = json_dumps(request, 0);
    json_decref(request);
    struct error *err = !line ? error_no_memory() : !channel->child.pid ? error_new("its program has ended") : NULL;
    if (!err && channel->owes_reply) {
        CLEANUP(json_release) json_t *late = NULL;
        err = await_reply(channel, 0, &late);
    }
    if (!err && !send_line(channel, line))
        err = ended_early(channel);
    free(line);
    if (err || (err = await_reply(channel, until, reply)))
        return err;
    const json_t *fault = json_object_get(*reply, "error");
    if (fault && !json_is_null(fault))
        return error_new("%s", json_is_string(fault) ? json_string_value(fault) : "it failed");
    return NULL;
}

static json_t *paths_of(struct experiment *experiment)
{
    const struct config *config = &experiment->config;
    const char *output = experiment_path(experiment, &experiment->heap, "");
    const char *file = config->path ? config->path : experiment_path(experiment, &experiment->heap, "config.json");
    return json_pack("{so so so so so}", "ROOT_DIR", json_text(config->checker.folders[1]), "CONFIG_DIR",
                     json_text(config->checker.folders[0]), "OUTPUT_DIR", json_text(output), "BASE_OUTPUT_DIR",
                     json_text(output), "ORIGINAL_CONFIG_DIR", json_text(file));
}

// Starts the program, or with a null `argv` the Python host, and greets it. It takes over `hello`, and adds to it.
static struct error *channel_open(struct channel *channel, struct experiment *experiment, const char *const *argv,
                                  json_t *hello)
{
    const struct config *config = &experiment->config;
    struct heap *heap = &experiment->heap;
    // In the environment rather than in an argument, so that `ps` stays readable.
    const char *python[] = {config->python, "-c",
                            "import os; exec(compile(os.environ.pop('TRACELODE_HOST'), '<tracelode>', 'exec'))", NULL};
    const char *environment[] = {argv ? NULL : heap_format(heap, "TRACELODE_HOST=%s", python_host), NULL};
    channel->experiment = experiment;
    channel->input.heap = heap;
    json_t *own = hello; // "call" comes first in every request
    hello = json_pack("{ss}", "call", "hello");
    json_object_update_new(hello, own);
    json_object_set_new(hello, "protocol", json_integer(PROTOCOL_VERSION));
    json_object_set_new(hello, "paths", paths_of(experiment));
    const struct platform *platform = experiment->platform;
    json_object_set_new(hello, "adb", json_text(platform->adb_program ? platform->adb_program(config) : NULL));
    struct error *err =
        child_start(&channel->child, &(struct child_plan){.argv = argv ? argv : python,
                                                          .environment = environment,
                                                          .folder = argv ? config->checker.folders[0] : NULL,
                                                          .streams = {CHILD_PIPE, CHILD_PIPE, CHILD_INHERIT},
                                                          .own_group = true});
    if (err) {
        json_decref(hello);
        return err;
    }
    CLEANUP(json_release) json_t *reply = NULL;
    if (!(err = channel_call(channel, hello, 0, &reply)) &&
        json_integer_value(json_object_get(reply, "protocol")) != PROTOCOL_VERSION)
        err = error_new("it must answer with {\"protocol\": %d}, the version that this tracelode speaks",
                        PROTOCOL_VERSION);
    return err;
}

static json_t *run_of(struct trial *trial)
{
    const struct subject *subject = trial->variant->subject;
    json_t *parameters = json_object();
    for (const char *const *pair = subject->parameters; pair && *pair; pair += 2)
        json_object_set_new(parameters, pair[0], json_text(pair[1]));
    return json_pack("{sI sI sI ss so so}", "id", (json_int_t)trial->run->id, "repetition",
                     (json_int_t)trial->run->repetition, "count", (json_int_t)trial->variant->done_count + 1, "subject",
                     subject->name, "parameters", parameters, "folder",
                     json_text(experiment_path(trial->experiment, &trial->heap, trial->variant->folder)));
}

// A request with what there is of the trial's device, run, app and browser.
static json_t *request_about(const char *call, struct trial *trial)
{
    json_t *request = json_pack("{ss}", "call", call);
    if (trial->target)
        json_object_set_new(
            request, "device",
            json_pack("{ss ss}", "name", trial->target->config->name, "serial", trial->target->config->serial));
    if (!trial->run)
        return request;
    json_object_set_new(request, "run", run_of(trial));
    if (trial->app)
        json_object_set_new(request, "app", json_text(trial->app));
    if (trial->variant->browser)
        json_object_set_new(request, "browser", json_string(trial->variant->browser->name));
    if (trial->pid)
        json_object_set_new(request, "pid", json_integer(trial->pid));
    return request;
}

// Takes the numbers in the reply's "metrics".
static struct error *reply_take_metrics(const json_t *reply, struct readings *readings)
{
    json_t *metrics = json_object_get(reply, "metrics");
    if (metrics && !json_is_null(metrics) && !json_is_object(metrics))
        return error_new("\"metrics\" must be an object");
    for (void *at = json_object_iter(metrics); at; at = json_object_iter_next(metrics, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_number(value))
            readings_add(readings, heap_text(readings->heap, bytes_of(json_object_iter_key(at))),
                         json_number_value(value));
        else if (!json_is_null(value))
            return error_new("the metric '%s' is neither a number nor null", json_object_iter_key(at));
    }
    return readings->excess_count ? error_new("it is past the limit of 1,024 metrics in a run") : NULL;
}

// ---- Scripts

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

static struct error *run_script(struct trial *trial, enum hook hook, const struct hook_script *script)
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

// ---- Plugins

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

// Adds the words that may name the plugin's own files.
static void add_mentions(const struct profiler *profiler, struct heap *heap, struct word_list *words)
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

struct named_files plugins_list_files(const struct config *config, struct heap *heap)
{
    struct named_files files = {0};
    VEC_EACH (profiler, &config->profilers) {
        struct word_list words = {0};
        if ((*profiler)->type == &plugin_profiler)
            add_mentions(*profiler, heap, &words);
        VEC_EACH (word, &words) {
            const char *slash = strrchr(*word, '/');
            const char *name = heap_format(heap, "%s of the plugin %s", slash ? slash + 1 : *word, (*profiler)->name);
            vec_push(heap, &files, (struct named_file){name, checker_find(&config->checker, *word), false});
        }
    }
    return files;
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
    struct name_list names = folder_names(&trial->heap, profiler->folder, false);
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
