#include "experiment/stopping.h"

#include "base/machine.h"
#include "base/outfile.h"
#include "base/regex.h"
#include "experiment/android/adb.h"
#include "output/style.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

#define LOGCAT_PERIOD_NS SECOND_NS
#define LISTENING_PERIOD_NS (SECOND_NS / 100)
enum { MOST_BODY_BYTES = 64 * MIB, MOST_HEADER_BYTES = 64 * KIB, MOST_REFUSALS_SHOWN = 10, STATUS_FORBIDDEN = 403 };

struct stopping {
    struct experiment *experiment;
    size_t refusal_count;
    struct trial *trial; // null unless it is armed
    int64_t next_look_ns;
    const struct regex *regex; // may be null
    struct event_base *events;
    struct evhttp *server;
    struct error *err;
};

static struct error *save_body(struct trial *trial, struct evhttp_request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const char *type = evhttp_find_header(evhttp_request_get_input_headers(request), "Content-Type");
    const char *folder = heap_format(&trial->heap, "%s/http_post_request_payloads",
                                     experiment_path(trial->experiment, &trial->heap, trial->arm->folder));
    const char *path = heap_format(&trial->heap, "%s/%s_%lld.%s", folder, trial->stamp, (long long)trial->run->id,
                                   type && strstr(type, "json") ? "json" : "txt");
    struct bytes content = {(const char *)evbuffer_pullup(body, -1), evbuffer_get_length(body)};
    struct error *err = outfile_make_folders(folder);
    return err ? err : outfile_write(path, content.size ? content : BYTES(""));
}

// A browser names the origin of the page that posts. Apps and other programs name none.
static bool may_post(const struct config *config, const char *origin)
{
    bool is_allowed = !origin;
    VEC_EACH (allowed, &config->stop.origins)
        is_allowed = is_allowed || strcmp(*allowed, "*") == 0 || strcasecmp(*allowed, origin) == 0;
    return is_allowed;
}

static void refuse(struct stopping *stopping, struct evhttp_request *request, const char *origin)
{
    struct experiment *experiment = stopping->experiment;
    if (stopping->refusal_count < MOST_REFUSALS_SHOWN) {
        CLEANUP(buffer_deinit) struct buffer shown = {.heap = &experiment->heap};
        size_t warning_count = strpool_size(&experiment->warnings);
        text_add_printable(&shown, (struct bytes){origin, strnlen(origin, 300)});
        experiment_warn(experiment,
                        "post_request: a page from '%s' was refused, as it is not under test. To let it stop runs, "
                        "list it in 'origins'",
                        buffer_text(&shown));
        stopping->refusal_count += strpool_size(&experiment->warnings) - warning_count;
    }
    evhttp_send_reply(request, STATUS_FORBIDDEN, "Forbidden", NULL);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct stopping *stopping = context;
    struct trial *trial = stopping->trial;
    const char *origin = evhttp_find_header(evhttp_request_get_input_headers(request), "Origin");
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Connection", "close");
    if (!may_post(&stopping->experiment->config, origin)) {
        refuse(stopping, request, origin);
        return;
    }
    if (origin) {
        evhttp_add_header(headers, "Access-Control-Allow-Origin", origin);
        evhttp_add_header(headers, "Access-Control-Allow-Headers", "Content-Type");
        evhttp_add_header(headers, "Access-Control-Allow-Private-Network", "true");
    }
    if (evhttp_request_get_command(request) == EVHTTP_REQ_POST && trial && !trial->experiment->is_stopped) {
        stopping->err = save_body(trial, request);
        trial->experiment->is_stopped = true;
    }
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

// Each pass takes a connection one step further: accepted, read, answered, closed.
static void serve(struct stopping *stopping)
{
    for (int i = 0; stopping->server && i < 4; i++)
        event_base_loop(stopping->events, EVLOOP_NONBLOCK);
}

static void ignore_message(int severity, const char *message)
{
    (void)severity;
    (void)message;
}

struct error *stopping_open(struct experiment *experiment)
{
    const struct config *config = &experiment->config;
    struct stopping *stopping = experiment->stopping = HEAP_ARRAY(&experiment->heap, struct stopping, 1);
    if (!stopping)
        return error_no_memory();
    stopping->experiment = experiment;
    if (config->stop.kind == STOP_ON_LOGCAT)
        return regex_compile(&experiment->heap, config->stop.regex, &stopping->regex);
    if (config->stop.kind != STOP_ON_POST)
        return NULL;
    event_set_log_callback(ignore_message);
    if (!(stopping->events = event_base_new()) || !(stopping->server = evhttp_new(stopping->events)))
        return error_no_memory();
    evhttp_set_allowed_methods(stopping->server, EVHTTP_REQ_POST | EVHTTP_REQ_OPTIONS);
    evhttp_set_max_body_size(stopping->server, MOST_BODY_BYTES);
    evhttp_set_max_headers_size(stopping->server, MOST_HEADER_BYTES);
    evhttp_set_gencb(stopping->server, on_request, stopping);
    errno = 0;
    if (evhttp_bind_socket(stopping->server, config->stop.host, (uint16_t)config->stop.port) != 0)
        return error_system(errno ? errno : EADDRNOTAVAIL, "run_stopping_condition: cannot listen on %s, port %d",
                            config->stop.host, config->stop.port);
    return NULL;
}

void stopping_close(struct experiment *experiment)
{
    struct stopping *stopping = experiment->stopping;
    if (stopping && stopping->server)
        evhttp_free(stopping->server);
    if (stopping && stopping->events)
        event_base_free(stopping->events);
    experiment->stopping = NULL;
}

void stopping_arm(struct experiment *experiment, struct trial *trial)
{
    struct stopping *stopping = experiment->stopping;
    stopping->trial = NULL;
    serve(stopping);
    stopping->trial = trial;
    stopping->next_look_ns = 0;
    experiment->is_stopped = false;
}

static struct error *search_logcat(struct stopping *stopping)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct adb_reply reply;
    struct error *err = adb_shell(stopping->trial->target, &heap, &reply, "logcat -d");
    struct buffer copy = {.heap = &heap};
    for (struct bytes line; !err && bytes_split(&reply.text, '\n', &line); copy.count = 0) {
        buffer_add(&copy, line);
        if (line.size && regex_matches(stopping->regex, buffer_text(&copy))) {
            stopping->trial->experiment->is_stopped = true;
            break;
        }
    }
    return err;
}

struct error *stopping_watch(struct experiment *experiment, int64_t *next_ns)
{
    struct stopping *stopping = experiment->stopping;
    if (!stopping->trial || experiment->is_stopped || (!stopping->server && !stopping->regex))
        return NULL;
    if (machine_now_ns() >= stopping->next_look_ns) {
        serve(stopping);
        stopping->err = stopping->regex ? search_logcat(stopping) : stopping->err;
        stopping->next_look_ns = machine_now_ns() + (stopping->regex ? LOGCAT_PERIOD_NS : LISTENING_PERIOD_NS);
    }
    *next_ns = min_i64(*next_ns, stopping->next_look_ns);
    struct error *err = stopping->err;
    stopping->err = NULL;
    return err;
}
