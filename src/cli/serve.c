// The `serve` command: it serves the page, and reads runs as the page asks for them.
#include "cli/shared/page.h"
#include "serve/api.h"

enum { DEFAULT_QUERY_S = 30, MOST_QUERY_S = 86400 };

static const struct option query_option = {
    "query-seconds", 0, "N",
    "Stop the page's SQL queries after this long, not counting the time to read traces. Default: 30.", false};
static const struct option_group own_options = {
    "Serving", (const struct option *const[]){&host_option, &port_option, &name_option, &query_option, NULL}};

static struct error *run(struct call *call)
{
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(run_store_deinit) struct run_store library = {0};
    int64_t query_s = DEFAULT_QUERY_S;
    struct error *err = call_integer(call, &query_option, 1, MOST_QUERY_S, &query_s);
    err = err ? err : read_session_open(&session, call, call->operands);
    err = err ? err : run_store_open(&library, &session.pipeline, session.paths);
    if (err)
        return err;
    if (!session.discovery.runs.count)
        console_warn(call->console, "no trace was found yet; the page will show runs as they appear");
    return page_serve(call,
                      api_service(&(struct api){
                          &library, page_title(&session), {query_s * 1000000000}, read_session_selection(&session)}));
}

const struct command serve_command = {
    .name = "serve",
    .operands = "PATH...",
    .purpose = "Serves the report's page at full detail, and follows runs as they appear and grow.",
    .about = "It prints an address with a random token. Other users of the machine can reach the port, so requests "
             "without the token are refused. Runs and workers are read when the page asks for them, within --memory.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode serve runs", "Every run in that folder, including runs that are added later."},
                 {"tracelode serve runs --port 0", "On any free port."}},
    .least_operands = 1,
    .run = run,
};
