// The `serve` command.
#include "cli/report.h"
#include "serve/api.h"

enum { DEFAULT_PORT = 8000, DEFAULT_QUERY_S = 30, MOST_QUERY_S = 86400 };

const struct option host_option = {"host", 0, "ADDRESS",
                                   "Listen on this address. Default: 127.0.0.1, this machine alone.", false};
const struct option port_option = {"port", 0, "N",
                                   "Listen on this port; 0 for any. Default: 8000, or the next that is free.", false};
static const struct option query_option = {
    "query-seconds", 0, "N", "Stop SQL from the page after this long, not counting reading. Default: 30.", false};
static const struct option_group own_options = {
    "Serving", (const struct option *const[]){&host_option, &port_option, &name_option, &query_option, NULL}};

static struct error *announce(struct call *call, const struct server_plan *plan, struct server_address address)
{
    struct console *console = call->console;
    const char *listening = address.is_wildcard ? "127.0.0.1" : plan->host;
    listening = strchr(listening, ':') ? heap_format(call->heap, "[%s]", listening) : listening;
    buffer_format(&console->out.text, "http://%s:%d%s\n", address.is_wildcard ? address.hostname : listening,
                  address.port, address.path);
    struct error *err = console_flush(console);
    if (!address.is_loopback)
        console_warn(console, "other machines can reach this port, and what it sends is not encrypted");
    console_note(console, "open %s. Ctrl-C stops the server",
                 address.is_loopback ? "that address in a browser" : "that address");
    if (address.is_loopback)
        console_note(console, "if this is a cluster, first run on your own machine: ssh -N -L %d:%s:%d %s",
                     address.port, listening, address.port, address.hostname);
    return err;
}

struct error *serving_run(struct call *call, struct service service)
{
    const char *host = call_value(call, &host_option);
    int64_t port = DEFAULT_PORT;
    struct error *err = call_integer(call, &port_option, 0, UINT16_MAX, &port);
    struct server_plan plan = {host ? host : "127.0.0.1", (int)port, !call_value(call, &port_option), service};
    struct server *server = NULL;
    err = err ? err : server_create(plan, &server);
    err = err ? err : announce(call, &plan, server_address(server));
    err = err ? err : server_run(server);
    server_destroy(server);
    return err;
}

static struct error *run(struct call *call)
{
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(library_deinit) struct library library = {0};
    int64_t query_s = DEFAULT_QUERY_S;
    struct error *err = call_integer(call, &query_option, 1, MOST_QUERY_S, &query_s);
    err = err ? err : read_session_open(&session, call, call->operands);
    err = err ? err : library_open(&library, &session.pipeline, session.paths);
    if (err)
        return err;
    if (!session.discovery.runs.count)
        console_warn(call->console, "no trace was found yet; the page will show runs as they appear");
    return serving_run(call, api_service(&(struct api){&library, page_title(&session), query_s * 1000000000}));
}

const struct command serve_command = {
    .name = "serve",
    .operands = "PATH...",
    .purpose = "Serves the report's page at full detail, and follows runs as they appear and grow.",
    .about = "It prints an address with a random token, without which nothing is sent: other users of the machine can "
             "reach its port too. Runs and workers are read when the page asks for them, within --memory.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode serve runs", "Every run in that folder, also those that are yet to come."},
                 {"tracelode serve runs --port 0", "On any free port."}},
    .least_operands = 1,
    .run = run,
};
