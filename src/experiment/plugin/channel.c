#include "experiment/plugin/channel.h"

#include "base/machine.h"
#include "base/sink.h"
#include "experiment/wait.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLEAN_UP_LIMIT_NS (60 * SECOND_NS)
#define EXIT_LIMIT_NS (3 * SECOND_NS)
enum { LONGEST_REPLY = 16 * MIB, QUOTED_BYTES = 80 };

// The text of host.py. The build makes it.
extern const char python_host[];

// Returns its exit status.
static int end_program(struct channel *channel, int64_t patience_ns)
{
    struct child *child = &channel->child;
    close(child->pipes[0]);
    child->pipes[0] = -1;
    siginfo_t ended = {0};
    for (int64_t deadline_ns = machine_now_ns() + patience_ns; machine_now_ns() < deadline_ns; usleep(2000))
        if (waitid(P_PID, (id_t)child->pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
            break;
    if (!ended.si_pid)
        child_signal(child, SIGKILL);
    return child_wait(child);
}

void channel_close(struct channel *channel)
{
    if (channel->child.pid)
        end_program(channel, EXIT_LIMIT_NS);
}

static struct error *has_ended(struct channel *channel)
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
    struct wait_terms wait = {channel->child.pipes[1], limit_ns ? machine_now_ns() + limit_ns : NO_DEADLINE, until,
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
            return has_ended(channel);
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
        err = error_new("its answer is no JSON object: '%.*s'. Anything else belongs on standard error",
                        (int)min_size(size - 1, QUOTED_BYTES), input->items);
        end_program(channel, EXIT_LIMIT_NS); // which line answers which call can no longer be told
    }
    memmove(input->items, input->items + size, input->count -= size);
    return err;
}

struct error *channel_call(struct channel *channel, json_t *request, unsigned until, json_t **reply)
{
    char *line = json_dumps(request, 0);
    json_decref(request);
    struct error *err = !line ? error_no_memory() : !channel->child.pid ? error_new("its program has ended") : NULL;
    if (!err && channel->owes_reply) {
        CLEANUP(json_release) json_t *late = NULL;
        err = await_reply(channel, 0, &late);
    }
    if (!err && !send_line(channel, line))
        err = has_ended(channel);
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

struct error *channel_open(struct channel *channel, struct experiment *experiment, const char *const *argv,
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
    json_object_set_new(hello, "adb", json_text(config->adb));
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
    const struct subject *subject = trial->arm->subject;
    json_t *parameters = json_object();
    for (const char *const *pair = subject->parameters; pair && *pair; pair += 2)
        json_object_set_new(parameters, pair[0], json_text(pair[1]));
    return json_pack("{sI sI sI ss so so}", "id", (json_int_t)trial->run->id, "repetition",
                     (json_int_t)trial->run->repetition, "count", (json_int_t)trial->arm->done_count + 1, "subject",
                     subject->name, "parameters", parameters, "folder",
                     json_text(experiment_path(trial->experiment, &trial->heap, trial->arm->folder)));
}

json_t *request_about(const char *call, struct trial *trial)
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
    if (trial->arm->browser)
        json_object_set_new(request, "browser", json_string(trial->arm->browser->name));
    if (trial->pid)
        json_object_set_new(request, "pid", json_integer(trial->pid));
    return request;
}

struct error *reply_take_metrics(const json_t *reply, struct readings *readings)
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
