// Sets up a report or a server by the call's options, and tells the user what the report leaves out and where the
// server listens.
#include "cli/shared/page.h"

#include "cli/shared/output_file.h"
#include "output/figures.h"
#include "output/page/html.h"

#include <stdlib.h>

// ---- Reports

const struct option name_option = {"name", 0, "NAME", "The page's title. Default: the name of the run.", false};
const struct option max_size_option = {
    "max-size", 0, "SIZE",
    "Keep the file below this, such as 100M, by leaving out parts of the timeline and of long tables. Default: 25 MB.",
    false};

const char *page_title(const struct read_session *session)
{
    const char *given = call_value(session->call, &name_option);
    if (given && bytes_trim(bytes_of(given)).size)
        return given;
    if (session->discovery.runs.count == 1)
        return session->discovery.runs.items[0].name;
    char *real = session->paths.count == 1 ? realpath(session->paths.items[0], NULL) : NULL;
    const char *home = getenv("HOME"), *title = "Runs";
    if (real && real[1] && !(home && strcmp(home, real) == 0))
        title = heap_text(session->call->heap, bytes_of(strrchr(real, '/') + 1));
    free(real);
    return title;
}

struct error *page_report_begin(struct report *report, const struct read_session *session, const char *title,
                                bool is_pushed)
{
    size_t most_bytes = REPORT_DEFAULT_BYTES;
    struct error *err = call_size(session->call, &max_size_option, &most_bytes);
    report_init(report, title, most_bytes,
                (struct report_privacy){.keeps_private = call_value(session->call, &keep_private_option),
                                        .aliases_hosts = is_pushed,
                                        .omits_arguments = call_value(session->call, &no_args_option)});
    return err;
}

void page_note_omissions(const struct report *report, struct console *console)
{
    note_removals(console, &report->removals);
    VEC_EACH (omission, &report->omissions)
        (omission->level == CAVEAT_NOTE ? console_note : console_warn)(console, "%s", omission->text);
}

struct error *page_report_read(struct report *report, struct read_session *session, struct listener listener)
{
    size_t count;
    const struct request *requests = report_requests(report, &count);
    struct error *err =
        heap_failed(&report->heap) ? error_no_memory() : read_session_run(session, requests, count, listener);
    report_add_caveat(report, CAVEAT_NOTE, read_session_selection(session));
    if (!err && !(err = report_finish(report)))
        page_note_omissions(report, session->call->console);
    return err;
}

struct error *page_report_text(const struct report *report, struct call *call, struct bytes *text)
{
    struct buffer page = {.heap = call->heap};
    html_write_page(&page, NULL, report->title, &report->bundle);
    *text = buffer_bytes(&page);
    return heap_failed(call->heap) ? error_no_memory() : NULL;
}

// ---- Serving

enum { DEFAULT_PORT = 8000 };

const struct option host_option = {"host", 0, "ADDRESS",
                                   "Listen on this address. Default: 127.0.0.1, this machine alone.", false};
const struct option port_option = {"port", 0, "N",
                                   "Listen on this port; 0 for any. Default: 8000, or the next that is free.", false};

static struct error *announce(struct call *call, const struct server_options *plan, struct server_address address)
{
    struct console *console = call->console;
    const char *host = address.is_wildcard ? "127.0.0.1" : plan->host;
    host = strchr(host, ':') ? heap_format(call->heap, "[%s]", host) : host;
    buffer_format(&console->out.text, "http://%s:%d%s\n", address.is_wildcard ? address.hostname : host, address.port,
                  address.path);
    struct error *err = console_flush(console);
    if (!address.is_loopback)
        console_warn(console, "other machines can reach this port, and what it sends is not encrypted");
    console_note(console, "open %s. Ctrl-C stops the server",
                 address.is_loopback ? "that address in a browser" : "that address");
    if (address.is_loopback)
        console_note(console, "if this is a cluster, first run on your own machine: ssh -N -L %d:%s:%d %s",
                     address.port, host, address.port, address.hostname);
    return err;
}

struct error *page_serve(struct call *call, struct http_service service)
{
    const char *host = call_value(call, &host_option);
    int64_t port = DEFAULT_PORT;
    struct error *err = call_integer(call, &port_option, 0, UINT16_MAX, &port);
    struct server_options plan = {host ? host : "127.0.0.1", (int)port, !call_value(call, &port_option), service};
    struct server *server = NULL;
    err = err ? err : server_create(plan, &server);
    err = err ? err : announce(call, &plan, server_address(server));
    err = err ? err : server_run(server);
    server_destroy(server);
    return err;
}
