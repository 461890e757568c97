// The `export` command.
#include "cli/export.h"

#include "cli/output_file.h"
#include "cli/presenter.h"
#include "output/parquet/parts.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct option export_format_option = {
    "format",
    'f',
    "FORMAT",
    "events-csv, parquet, chrome, folded, pprof, speedscope, flamegraph, readable, rbperf or "
    "rbperf-streaming. Default: by the output's name.",
    false,
    choose_export_format};
static const struct option output_option = {
    "output", 'o', "FILE", "Where to write. Default: standard output, but for events-csv PATH/trace_events.csv.",
    false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&export_format_option, &output_option, &verbatim_option, NULL}};

struct error *exporting_begin(struct exporting *exporting)
{
    struct call *call = exporting->session.call;
    const struct discovery *discovery = &exporting->session.discovery;
    const char *path = exporting->path ? exporting->path : "-";
    exporting->export = (struct export){.heap = call->heap,
                                        .sink = &exporting->file.sink,
                                        .title = discovery->runs.count ? discovery->runs.items[0].name : "",
                                        .many_workers = discovery->inputs.count > 1,
                                        .verbatim = call_value(call, &verbatim_option),
                                        .state = heap_alloc(call->heap, 1, exporting->exporter->state_bytes)};
    if (!exporting->export.state)
        return error_no_memory();
    struct error *err = output_file_open(&exporting->file, &exporting->session, path, exporting->exporter->name);
    exporting->export.to_terminal = !err && isatty(exporting->file.sink.fd);
    if (exporting->export.to_terminal && exporting->exporter->binary)
        return error_usage("%s is not text; name a file with -o", exporting->exporter->name);
    return err;
}

// Most exports are inputs too, and would count as one more worker of the run.
static void warn_if_among_inputs(const struct exporting *exporting)
{
    const struct read_session *session = &exporting->session;
    struct bytes format = bytes_of(exporting->exporter->name);
    if (!exporting->file.path || bytes_is(format, "events-csv") || bytes_is(format, "flamegraph") ||
        bytes_is(format, "readable"))
        return;
    char output[PATH_MAX], folder[PATH_MAX];
    for (size_t i = 0; i < session->paths.count && realpath(exporting->path, output); i++) {
        if (realpath(session->paths.items[i], folder) && bytes_starts(bytes_of(output), folder) &&
            output[strlen(folder)] == '/') {
            console_warn(session->call->console,
                         "%s lies in %s, so it will be read with the traces there and count twice; move it out",
                         exporting->path, session->paths.items[i]);
            return;
        }
    }
}

struct error *exporting_end(struct exporting *exporting)
{
    struct export *export = &exporting->export;
    struct error *err = heap_failed(export->heap) ? error_no_memory() : NULL;
    err = err || !exporting->exporter->finish ? err : exporting->exporter->finish(export);
    err = err ? err : heap_failed(export->heap) ? error_no_memory() : outfile_commit(&exporting->file);
    if (!err)
        warn_if_among_inputs(exporting);
    if (!err && export->guarded_count)
        console_note(
            exporting->session.call->console,
            "a ' was put before text that a spreadsheet would evaluate, in %zu of the cells; --verbatim leaves it out",
            export->guarded_count);
    return err;
}

static struct error *worker_loaded(void *context, struct worker_context *ctx)
{
    struct exporting *exporting = context;
    struct error *err = exporting->exporter->add(&exporting->export, ctx);
    exporting->export.added_count++;
    return err || sink_drain(exporting->export.sink) ? err : sink_flush(exporting->export.sink);
}

struct error *exporting_run(struct exporting *exporting)
{
    struct listener listener = {
        .context = exporting, .worker_loaded = worker_loaded, .needs = exporting->exporter->needs};
    struct error *err = exporting_begin(exporting);
    err = err ? err : read_session_run(&exporting->session, NULL, 0, listener);
    return err ? err : exporting_end(exporting);
}

static struct error *choose_format(struct exporting *exporting, const struct call *call)
{
    VEC(const char *) names = {0};
    int chosen = -1;
    size_t longest_suffix = 0;
    for (const struct exporter *each; (each = exporter_at(names.count));) {
        if (exporting->path && each->suffix && bytes_ends(bytes_of(exporting->path), each->suffix) &&
            strlen(each->suffix) > longest_suffix) {
            chosen = (int)names.count;
            longest_suffix = strlen(each->suffix);
        }
        if (!vec_push(call->heap, &names, each->name))
            return error_no_memory();
    }
    struct error *err = call_choice(call, &export_format_option, (struct texts){names.items, names.count}, &chosen);
    if (!err && !(exporting->exporter = exporter_at((size_t)chosen)))
        return error_usage("export needs --format; see `tracelode help export`");
    return err;
}

#define DRIVERS(X) X(events_csv)

#define DECLARE(name) extern const struct export_driver name##_driver;
DRIVERS(DECLARE)

#define LIST(name) &name##_driver,
static const struct export_driver *const drivers[] = {DRIVERS(LIST)};

static struct error *drive(struct exporting *exporting)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (drivers[i]->exporter == exporting->exporter)
            return drivers[i]->run(exporting);
    return exporting_run(exporting);
}

static struct error *run(struct call *call)
{
    struct exporting exporting = {.path = call_value(call, &output_option)};
    struct error *err = choose_format(&exporting, call);
    err = err ? err : read_session_open(&exporting.session, call, call->operands);
    if (!err && exporting.exporter == &parquet_exporter)
        err = export_parquet(&exporting);
    else if (!err)
        err = drive(&exporting);
    outfile_deinit(&exporting.file);
    read_session_deinit(&exporting.session);
    return err;
}

const struct command export_command = {
    .name = "export",
    .operands = "PATH...",
    .purpose = "Writes events, stacks or all tables in a format that another tool reads.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode export runs/llama --rank 0-1 --step 3 -o step.json",
                  "A step of two ranks on one timeline, for Perfetto."},
                 {"tracelode export logs/jax --format events-csv",
                  "A row for each event, in logs/jax/trace_events.csv."}},
    .least_operands = 1,
    .run = run,
};
