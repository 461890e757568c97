// The `export` command. Most formats are one file, which an exporter writes worker by worker. Parquet is a folder.
#include "cli/export.h"

#include "analyze/collectives/job_tables.h"
#include "cli/shared/output_file.h"
#include "cli/shared/table_printer.h"
#include "output/parquet/file.h"
#include "output/parquet/folder.h"
#include "pipeline/kept_workers.h"
#include "pipeline/pipeline.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct option export_format_option = {
    "format",
    'f',
    "FORMAT",
    "events-csv, parquet, xlsx, chrome, folded, pprof, speedscope, flamegraph, readable, rbperf or rbperf-streaming. "
    "Default: chosen from the output file's name.",
    false,
    choose_export_format};
static const struct option output_option = {
    "output", 'o', "FILE", "Where to write. Default: standard output; for events-csv, PATH/trace_events.csv.", false};
static const struct option inverted_option = {
    "inverted", 0, NULL, "For a flame graph: start from the functions that ran, with their callers below.", false};
static const struct option baseline_option = {
    "baseline", 0, "PATH", "For a flame graph: colour each frame by its change from this earlier profile.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&export_format_option, &output_option, &verbatim_option, &inverted_option,
                                             &baseline_option, NULL}};

struct error *export_job_begin(struct export_job *export_job)
{
    struct call *call = export_job->session.call;
    const struct discovery *discovery = &export_job->session.discovery;
    const char *path = export_job->path ? export_job->path : "-";
    export_job->export = (struct export){.heap = call->heap,
                                         .pool = export_job->session.pipeline.read_options.pool,
                                         .sink = &export_job->file.sink,
                                         .title = discovery->runs.count ? discovery->runs.items[0].name : "",
                                         .many_workers = discovery->inputs.count > 1,
                                         .verbatim = call_value(call, &verbatim_option),
                                         .inverted = export_job->inverted,
                                         .state = heap_alloc(call->heap, 1, export_job->exporter->state_bytes)};
    if (!export_job->export.state)
        return error_no_memory();
    struct error *err = output_file_open(&export_job->file, &export_job->session, path, export_job->exporter->name);
    export_job->export.to_terminal = !err && isatty(export_job->file.sink.fd);
    if (export_job->export.to_terminal && export_job->exporter->binary)
        return error_usage("%s is not text; name a file with -o", export_job->exporter->name);
    return err;
}

// Most exports are inputs too, and would count as one more worker of the run.
static void warn_if_among_inputs(const struct export_job *export_job)
{
    const struct read_session *session = &export_job->session;
    struct bytes format = bytes_of(export_job->exporter->name);
    if (!export_job->file.path || bytes_is(format, "events-csv") || bytes_is(format, "flamegraph") ||
        bytes_is(format, "readable") || bytes_is(format, "xlsx"))
        return;
    char output[PATH_MAX], folder[PATH_MAX];
    for (size_t i = 0; i < session->paths.count && realpath(export_job->path, output); i++) {
        if (realpath(session->paths.items[i], folder) && bytes_starts(bytes_of(output), folder) &&
            output[strlen(folder)] == '/') {
            console_warn(session->call->console,
                         "%s lies in %s, so it will be read with the traces there and count twice; move it out",
                         export_job->path, session->paths.items[i]);
            return;
        }
    }
}

struct error *export_job_end(struct export_job *export_job)
{
    struct export *export = &export_job->export;
    struct error *err = heap_failed(export->heap) ? error_no_memory() : NULL;
    err = err || !export_job->exporter->finish ? err : export_job->exporter->finish(export);
    err = err ? err : heap_failed(export->heap) ? error_no_memory() : outfile_commit(&export_job->file);
    if (!err)
        warn_if_among_inputs(export_job);
    if (!err && export->guarded_count)
        console_note(
            export_job->session.call->console,
            "a ' was put before text that a spreadsheet would evaluate, in %zu of the cells; --verbatim leaves it out",
            export->guarded_count);
    return err;
}

// Its id in `shifted`, to which it is added if `adds`.
static uint32_t shifted_worker(struct export_job *export_job, const char *run, struct bytes worker, bool adds)
{
    CLEANUP(buffer_deinit) struct buffer key = {.heap = export_job->export.heap};
    buffer_add(&key, (struct bytes){run, strlen(run) + 1});
    buffer_add(&key, worker);
    return adds ? strpool_intern(&export_job->shifted, buffer_bytes(&key))
                : strpool_find(&export_job->shifted, buffer_bytes(&key));
}

static struct error *note_clocks(void *context, const struct run_result *result)
{
    struct export_job *export_job = context;
    TABLE_EACH (const struct layout_row, row, result->tables[0]) {
        uint32_t id = row->clock_offset_ns ? shifted_worker(export_job, result->run->name,
                                                            table_text(result->tables[0], row->worker), true)
                                           : 0;
        if (id && vec_extend(export_job->export.heap, &export_job->offsets_ns, id))
            export_job->offsets_ns.items[id - 1] = row->clock_offset_ns;
    }
    return NULL;
}

static struct error *find_clocks(struct export_job *export_job, struct kept_workers *kept)
{
    const struct discovery *discovery = &export_job->session.discovery;
    if (!export_job->exporter->aligns_clocks || discovery->saved_files.count ||
        discovery->inputs.count <= discovery->runs.count)
        return NULL;
    kept_workers_init(kept, &export_job->session.pipeline, export_job->exporter->needs);
    export_job->session.pipeline.kept = kept;
    struct pipeline pass = export_job->session.pipeline;
    pass.requests = &(struct request){&layout_analysis, DELIVER_ROWS};
    pass.request_count = 1;
    pass.listener = (struct listener){export_job, .run_done = note_clocks};
    export_job->shifted.heap = export_job->export.heap;
    struct error *err = pipeline_run(&pass);
    kept->is_filling = false;
    return err;
}

static struct error *worker_loaded(void *context, struct worker_context *ctx)
{
    struct export_job *export_job = context;
    uint32_t id = shifted_worker(export_job, ctx->identity.run, bytes_of(ctx->identity.worker), false);
    export_job->export.clock_ns = id && id <= export_job->offsets_ns.count ? export_job->offsets_ns.items[id - 1] : 0;
    struct error *err = export_job->exporter->add(&export_job->export, ctx);
    export_job->export.added_count++;
    return err || sink_drain(export_job->export.sink) ? err : sink_flush(export_job->export.sink);
}

static struct error *add_baseline(struct export_job *export_job, struct listener listener)
{
    export_job->export.is_baseline = true;
    struct error *err = read_session_run(&export_job->baseline, NULL, 0, listener);
    export_job->export.is_baseline = false;
    return err;
}

struct error *export_job_run(struct export_job *export_job)
{
    struct listener listener = {
        .context = export_job, .worker_loaded = worker_loaded, .needs = export_job->exporter->needs};
    CLEANUP(kept_workers_deinit) struct kept_workers kept = {0};
    struct error *err = export_job_begin(export_job);
    err = err ? err : find_clocks(export_job, &kept);
    err = err || !export_job->baseline.call ? err : add_baseline(export_job, listener);
    err = err ? err : read_session_run(&export_job->session, NULL, 0, listener);
    export_job->session.pipeline.kept = NULL;
    return err ? err : export_job_end(export_job);
}

// ---- Parquet: a file for each table and run

// Workers' rows wait until they make a row group of some size.
enum { FEWEST_ROWS_IN_A_GROUP = 50000 };

struct parquet_table_writer {
    struct heap heap;
    struct table pending;
    struct parquet_file file;
};

struct parquet_export {
    struct read_session *session;
    struct heap *heap;
    const char *folder;
    VEC(struct request) requests;         // the last is for the raw tables
    struct parquet_table_writer *writers; // by request
    const struct run *run;
};

static void drop_pending(struct parquet_table_writer *writer, const struct table_decl *decl)
{
    heap_deinit(&writer->heap);
    writer->heap = (struct heap){0};
    table_init(&writer->pending, decl, &writer->heap);
}

static struct error *write_pending(struct parquet_export *e, struct parquet_table_writer *writer)
{
    const struct table_decl *decl = writer->pending.decl;
    struct error *err = heap_failed(&writer->heap) ? error_no_memory() : NULL;
    if (err || !writer->pending.row_count)
        return err;
    const char *folder = heap_format(&writer->heap, "%s/%s", e->folder, decl->name);
    if (!writer->file.decl && !(err = heap_failed(&writer->heap) ? error_no_memory() : outfile_make_folder(folder)))
        err = parquet_open(&writer->file, parquet_part_path(&writer->heap, e->folder, decl->name, e->run->name, NULL),
                           decl);
    err = err ? err : parquet_add_table(&writer->file, &writer->pending, e->session->pipeline.read_options.pool);
    drop_pending(writer, decl);
    return err;
}

static struct error *end_run(struct parquet_export *e)
{
    struct error *err = NULL;
    for (struct parquet_table_writer *writer = e->writers; !err && writer < e->writers + e->requests.count; writer++) {
        err = write_pending(e, writer);
        err = err || !writer->file.decl ? err : parquet_commit(&writer->file);
        parquet_deinit(&writer->file);
    }
    return err;
}

static struct error *add_tables(struct parquet_export *e, const struct run *run, const struct table *const *tables)
{
    struct error *err = run != e->run ? end_run(e) : NULL;
    e->run = run;
    for (size_t i = 0; !err && i < e->requests.count; i++) {
        if (!tables[i] || !tables[i]->row_count)
            continue;
        if (e->requests.items[i].analysis == &parquet_parts_analysis)
            return error_new(
                "%s", table_text(tables[i], ((const struct parquet_parts_row *)table_row(tables[i], 0))->failure).data);
        table_append(&e->writers[i].pending, tables[i], NULL);
        err = e->writers[i].pending.row_count >= FEWEST_ROWS_IN_A_GROUP ? write_pending(e, &e->writers[i]) : NULL;
    }
    return err;
}

static struct error *worker_done(void *e, const struct worker_result *result)
{
    return add_tables(e, result->run, result->tables);
}
static struct error *run_done(void *e, const struct run_result *result)
{
    return add_tables(e, result->run, result->tables);
}

static struct error *fill_folder(struct parquet_export *e)
{
    for (size_t i = 0; analysis_at(i); i++)
        if (!analysis_at(i)->per_event)
            vec_push(e->heap, &e->requests, request_for_rows(analysis_at(i)));
    vec_push(e->heap, &e->requests, request_for_rows(&parquet_parts_analysis));
    if (!(e->writers = HEAP_ARRAY(e->heap, struct parquet_table_writer, e->requests.count)) || heap_failed(e->heap))
        return error_no_memory();
    for (size_t i = 0; i < e->requests.count; i++)
        drop_pending(&e->writers[i], &e->requests.items[i].analysis->table);
    e->session->pipeline.settings.parts_folder = e->folder;
    struct error *err =
        read_session_run(e->session, e->requests.items, e->requests.count,
                         (struct listener){.context = e, .worker_done = worker_done, .run_done = run_done});
    err = err ? err : end_run(e);
    for (size_t i = 0; i < e->requests.count; i++) {
        parquet_deinit(&e->writers[i].file);
        heap_deinit(&e->writers[i].heap);
    }
    return err;
}

static struct error *export_parquet(struct export_job *export_job)
{
    struct call *call = export_job->session.call;
    struct bytes given = bytes_of(export_job->path ? export_job->path : "-");
    while (given.size > 1 && bytes_drop_suffix(&given, "/"))
        continue;
    if (bytes_is(given, "-") || !given.size)
        return error_usage("parquet is a folder of files; name it with -o");
    CLEANUP(parquet_folder_deinit) struct parquet_folder folder = {0};
    struct error *err = parquet_folder_open(&folder, call->heap, given);
    if (err)
        return err;
    if (export_job->session.discovery.saved_files.count)
        console_note(call->console, "a saved run has no raw events, so only its tables are written");
    err = fill_folder(&(struct parquet_export){&export_job->session, call->heap, folder.partial.path});
    return err ? err : parquet_folder_commit(&folder);
}

// ---- The command

static struct error *choose_format(struct export_job *export_job, const struct call *call)
{
    VEC(const char *) names = {0};
    int chosen = -1;
    size_t longest_suffix = 0;
    for (const struct exporter *each; (each = exporter_at(names.count));) {
        if (export_job->path && each->suffix && bytes_ends(bytes_of(export_job->path), each->suffix) &&
            strlen(each->suffix) > longest_suffix) {
            chosen = (int)names.count;
            longest_suffix = strlen(each->suffix);
        }
        if (!vec_push(call->heap, &names, each->name))
            return error_no_memory();
    }
    struct error *err = call_choice(call, &export_format_option, (struct texts){names.items, names.count}, &chosen);
    if (!err && !(export_job->exporter = exporter_at((size_t)chosen)))
        return error_usage("export needs --format; see `tracelode help export`");
    return err;
}

#define DRIVERS(X) X(events_csv) X(xlsx)

#define DECLARE(name) extern const struct export_driver name##_driver;
DRIVERS(DECLARE)

#define LIST(name) &name##_driver,
static const struct export_driver *const drivers[] = {DRIVERS(LIST)};

static struct error *drive(struct export_job *export_job)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (drivers[i]->exporter == export_job->exporter)
            return drivers[i]->run(export_job);
    return export_job_run(export_job);
}

static struct error *run(struct call *call)
{
    struct export_job export_job = {.path = call_value(call, &output_option),
                                    .inverted = call_value(call, &inverted_option)};
    const char *baseline = call_value(call, &baseline_option);
    struct error *err = choose_format(&export_job, call);
    if (!err && export_job.exporter && (baseline || export_job.inverted) &&
        strcmp(export_job.exporter->name, "flamegraph") != 0)
        return error_usage("--%s is only for flame graphs, such as -o flame.svg", baseline ? "baseline" : "inverted");
    if (!err && baseline)
        err = read_session_open(&export_job.baseline, call, (struct texts){&baseline, 1});
    err = err ? err : read_session_open(&export_job.session, call, call->operands);
    if (!err && export_job.exporter == &parquet_exporter)
        err = export_parquet(&export_job);
    else if (!err)
        err = drive(&export_job);
    outfile_deinit(&export_job.file);
    read_session_deinit(&export_job.session);
    read_session_deinit(&export_job.baseline);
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
