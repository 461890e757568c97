// `export --format parquet`. It fills a folder beside the output, which takes the output's place when it is whole.
#include "cli/export.h"
#include "output/parquet/file.h"
#include "output/parquet/parts.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Readers pass over a name that starts so. Only a folder that has it is ever replaced.
#define MARK "_tracelode_export"
#define MARK_TEXT "{\"format\": \"parquet\", \"version\": 1}\n"
// Workers' rows wait until they make a row group of some size.
enum { FEWEST_ROWS_IN_A_GROUP = 50000 };

struct table_writer {
    struct heap heap;
    struct table waiting;
    struct parquet_file file;
};

struct parquet_export {
    struct reading *reading;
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
    if (!writer->file.decl && !(err = outfile_make_folders(heap_format(&writer->heap, "%s/%s", e->folder, decl->name))))
        err = parquet_open(&writer->file, parquet_part_path(&writer->heap, e->folder, decl->name, e->run->name, NULL),
                           decl);
    err = err ? err : parquet_add_table(&writer->file, &writer->waiting, e->reading->pipeline.reading.crew);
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
    e->reading->pipeline.settings.parts_folder = e->folder;
    struct error *err = outfile_write(heap_format(e->heap, "%s/" MARK, e->folder), BYTES(MARK_TEXT));
    err = err ? err
              : reading_run(e->reading, e->requests.items, e->requests.count,
                            (struct listener){.context = e, .worker_done = worker_done, .run_done = run_done});
    err = err ? err : end_run(e);
    for (size_t i = 0; i < e->requests.count; i++) {
        parquet_deinit(&e->writers[i].file);
        heap_deinit(&e->writers[i].heap);
    }
    return err;
}

// ---- The folder

static int is_foreign(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    return type != FTW_D && !(type == FTW_F && (walk->level == 2 ? bytes_ends(bytes_of(path), ".parquet") &&
                                                                       bytes_starts(bytes_of(path + walk->base), "run-")
                                                                 : strcmp(path + walk->base, MARK) == 0));
}

// An earlier export is replaced only if nothing else has been put in it.
static struct error *check_place(const char *path)
{
    int foreign = access(path, F_OK) == 0 ? nftw(path, is_foreign, 8, FTW_PHYS) : 0;
    if (foreign <= 0)
        return foreign ? error_system(errno, "cannot look into %s", path) : NULL;
    return error_new("%s exists, and is not just an earlier export; name a new folder", path);
}

static struct error *take_place(struct heap *heap, const char *filled, const char *path)
{
    const char *old = heap_format(heap, "%s.old", filled);
    bool replaces = rename(path, old) == 0;
    if (rename(filled, path) == 0) {
        outfile_remove_folder(old);
        return NULL;
    }
    struct error *err = error_system(errno, "cannot write to %s", path);
    if (replaces)
        rename(old, path);
    return err;
}

struct error *export_parquet(struct exporting *exporting)
{
    struct call *call = exporting->reading.call;
    struct bytes given = bytes_of(exporting->path ? exporting->path : "-");
    while (given.size > 1 && bytes_drop_suffix(&given, "/"))
        continue;
    if (bytes_is(given, "-") || !given.size)
        return error_usage("parquet is a folder of files; name it with -o");
    char *resolved = realpath(heap_text(call->heap, given), NULL);
    const char *path = heap_text(call->heap, resolved ? bytes_of(resolved) : given);
    free(resolved);
    struct parquet_export e = {&exporting->reading, call->heap,
                               heap_format(call->heap, "%s.partial-%ld", path, (long)getpid())};
    struct error *err = heap_failed(call->heap) ? error_no_memory() : check_place(path);
    if (err || mkdir(e.folder, 0777) != 0)
        return err ? err : error_system(errno, "cannot write to %s", path);
    if (exporting->reading.discovery.saved_files.count)
        console_note(call->console, "a saved run has no raw events, so only its tables are written");
    err = fill_folder(&e);
    err = err ? err : check_place(path);
    err = err ? err : take_place(call->heap, e.folder, path);
    if (err)
        outfile_remove_folder(e.folder);
    return err;
}
