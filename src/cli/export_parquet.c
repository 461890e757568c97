// `export --format parquet`: a file for each table and run.
#include "cli/export.h"
#include "output/parquet/file.h"
#include "output/parquet/folder.h"
#include "output/parquet/parts.h"

// Workers' rows wait until they make a row group of some size.
enum { FEWEST_ROWS_IN_A_GROUP = 50000 };

struct table_writer {
    struct heap heap;
    struct table waiting;
    struct parquet_file file;
};

struct parquet_export {
    struct read_session *session;
    struct heap *heap;
    const char *folder;
    VEC(struct request) requests; // the last is for the raw tables
    struct table_writer *writers; // by request
    const struct run *run;
};

static void drop_waiting(struct table_writer *writer, const struct table_decl *decl)
{
    heap_deinit(&writer->heap);
    writer->heap = (struct heap){0};
    table_init(&writer->waiting, decl, &writer->heap);
}

static struct error *write_waiting(struct parquet_export *e, struct table_writer *writer)
{
    const struct table_decl *decl = writer->waiting.decl;
    struct error *err = heap_failed(&writer->heap) ? error_no_memory() : NULL;
    if (err || !writer->waiting.row_count)
        return err;
    const char *folder = heap_format(&writer->heap, "%s/%s", e->folder, decl->name);
    if (!writer->file.decl && !(err = heap_failed(&writer->heap) ? error_no_memory() : outfile_make_folder(folder)))
        err = parquet_open(&writer->file, parquet_part_path(&writer->heap, e->folder, decl->name, e->run->name, NULL),
                           decl);
    err = err ? err : parquet_add_table(&writer->file, &writer->waiting, e->session->pipeline.read_options.pool);
    drop_waiting(writer, decl);
    return err;
}

static struct error *end_run(struct parquet_export *e)
{
    struct error *err = NULL;
    for (struct table_writer *writer = e->writers; !err && writer < e->writers + e->requests.count; writer++) {
        err = write_waiting(e, writer);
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
        table_append(&e->writers[i].waiting, tables[i], NULL);
        err = e->writers[i].waiting.row_count >= FEWEST_ROWS_IN_A_GROUP ? write_waiting(e, &e->writers[i]) : NULL;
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
    if (!(e->writers = HEAP_ARRAY(e->heap, struct table_writer, e->requests.count)) || heap_failed(e->heap))
        return error_no_memory();
    for (size_t i = 0; i < e->requests.count; i++)
        drop_waiting(&e->writers[i], &e->requests.items[i].analysis->table);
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

struct error *export_parquet(struct exporting *exporting)
{
    struct call *call = exporting->session.call;
    struct bytes given = bytes_of(exporting->path ? exporting->path : "-");
    while (given.size > 1 && bytes_drop_suffix(&given, "/"))
        continue;
    if (bytes_is(given, "-") || !given.size)
        return error_usage("parquet is a folder of files; name it with -o");
    CLEANUP(parquet_folder_deinit) struct parquet_folder folder = {0};
    struct error *err = parquet_folder_open(&folder, call->heap, given);
    if (err)
        return err;
    if (exporting->session.discovery.saved_files.count)
        console_note(call->console, "a saved run has no raw events, so only its tables are written");
    err = fill_folder(&(struct parquet_export){&exporting->session, call->heap, folder.partial.path});
    return err ? err : parquet_folder_commit(&folder);
}
