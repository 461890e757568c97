// Tells an earlier export from a folder of the user's, swaps the new export in, and names and writes the files in it.
#include "output/parquet/folder.h"

#include "base/arith.h"
#include "output/parquet/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// ---- Replacing an earlier export

// Readers of Parquet pass over a name that starts with an underscore.
#define MARK "_tracelode_export"
#define MARK_TEXT "{\"format\": \"parquet\", \"version\": 1}\n"

enum ownership { FAILED = -1, OURS, FOREIGN };

// The footer ends a file, and names the program that wrote it.
static enum ownership judge_file(const char *path, const struct stat *status)
{
    char tail[4 * KIB];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAILED;
    ssize_t size = pread(fd, tail, sizeof tail, max_i64(status->st_size - (int64_t)sizeof tail, 0));
    close(fd);
    return size < 0 ? FAILED : bytes_find((struct bytes){tail, (size_t)size}, PARQUET_CREATOR) ? OURS : FOREIGN;
}

static int judge_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    struct bytes name = bytes_of(path + walk->base);
    if (walk->level < 2)
        return type == FTW_D || (type == FTW_F && walk->level == 1 && bytes_is(name, MARK)) ? OURS : FOREIGN;
    return type == FTW_F && bytes_starts(name, "run-") && bytes_ends(name, ".parquet") ? judge_file(path, status)
                                                                                       : FOREIGN;
}

static int judge_as_empty(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path, (void)status;
    return type == FTW_D && !walk->level ? OURS : FOREIGN;
}

static struct error *check_place(const struct parquet_folder *folder)
{
    const char *path = folder->path, *mark = heap_format(folder->heap, "%s/" MARK, path);
    struct stat status;
    if (heap_failed(folder->heap))
        return error_no_memory();
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? NULL : error_system(errno, "cannot write to %s", path);
    int verdict = nftw(path, access(mark, F_OK) == 0 ? judge_entry : judge_as_empty, 4, FTW_PHYS);
    if (verdict == FOREIGN)
        return error_new("%s exists, and is not just an earlier export; name a new folder", path);
    return verdict == OURS ? NULL : error_system(errno, "cannot look into %s", path);
}

struct error *parquet_folder_open(struct parquet_folder *folder, struct heap *heap, struct bytes path)
{
    char *resolved = realpath(heap_text(heap, path), NULL);
    *folder = (struct parquet_folder){heap, heap_text(heap, resolved ? bytes_of(resolved) : path)};
    free(resolved);
    const char *partial = heap_format(heap, "%s.partial-%ld", folder->path, (long)getpid());
    const char *mark = heap_format(heap, "%s/" MARK, partial);
    struct error *err = check_place(folder);
    if (err)
        return err;
    interrupt_hold();
    if (mkdir(partial, 0777) == 0) {
        folder->partial.path = partial;
        interrupt_watch(&folder->partial);
    } else {
        err = error_system(errno, "cannot write to %s", folder->path);
    }
    interrupt_release();
    return err ? err : outfile_write(mark, BYTES(MARK_TEXT));
}

struct error *parquet_folder_commit(struct parquet_folder *folder)
{
    const char *old = heap_format(folder->heap, "%s.old", folder->partial.path);
    struct error *err = check_place(folder);
    if (err)
        return err;
    interrupt_hold();
    bool replaces = rename(folder->path, old) == 0;
    if (rename(folder->partial.path, folder->path) != 0)
        err = error_system(errno, "cannot write to %s", folder->path);
    if (replaces && err)
        rename(old, folder->path);
    else if (replaces)
        remove_tree(old);
    interrupt_release();
    return err;
}

void parquet_folder_deinit(struct parquet_folder *folder)
{
    if (!folder->partial.path)
        return;
    interrupt_hold();
    remove_tree(folder->partial.path);
    interrupt_forget(&folder->partial);
    interrupt_release();
}

// ---- The files

// Hadoop reads other characters as parts of an address or a pattern.
static void add_safe_name(struct buffer *out, const char *name)
{
    enum { LONGEST = 80 };
    size_t size = 0;
    bool changed = false;
    for (; name[size] && size < LONGEST; size++) {
        bool safe = isalnum((unsigned char)name[size]) || strchr("._-", name[size]);
        buffer_add_char(out, (char)(safe ? name[size] : '_'));
        changed |= !safe;
    }
    if (changed || name[size])
        buffer_format(out, "~%016llx", (unsigned long long)XXH3_64bits(name, strlen(name)));
}

const char *parquet_part_path(struct heap *heap, const char *folder, const char *table, const char *run,
                              const char *worker)
{
    struct buffer path = {.heap = heap};
    buffer_format(&path, "%s/%s/run-", folder, table);
    add_safe_name(&path, run);
    if (worker) {
        buffer_add_char(&path, '@');
        add_safe_name(&path, worker);
    }
    buffer_add_text(&path, ".parquet");
    return heap_failed(heap) ? NULL : buffer_text(&path);
}

static void *open_rows(void *context)
{
    const struct raw_rows *model = context;
    struct raw_rows *rows = malloc(sizeof *rows);
    if (rows)
        raw_rows_open(rows, model->table, model->ctx);
    if (rows && rows->count != model->count) { // for want of memory
        raw_rows_close(rows);
        free(rows);
        return NULL;
    }
    return rows;
}

static struct value get_value(void *rows, size_t row, size_t column) { return raw_value(rows, row, column); }

static bool close_rows(void *own)
{
    struct raw_rows *rows = own;
    bool failed = heap_failed(&rows->heap);
    raw_rows_close(rows);
    free(rows);
    return !failed;
}

static struct error *write_part(struct worker_context *ctx, const struct raw_table *table)
{
    CLEANUP(raw_rows_close) struct raw_rows rows;
    raw_rows_open(&rows, table, ctx);
    if (!rows.count || heap_failed(&rows.heap))
        return heap_failed(&rows.heap) ? error_no_memory() : NULL;
    CLEANUP(parquet_deinit) struct parquet_file file = {0};
    const char *folder = ctx->settings.parts_folder, *name = table->table.name;
    struct parquet_source source = {&table->table, rows.count, &rows, open_rows, get_value, close_rows};
    const char *table_folder = heap_format(&rows.heap, "%s/%s", folder, name);
    struct error *err = heap_failed(&rows.heap) ? error_no_memory() : outfile_make_folder(table_folder);
    err =
        err ? err
            : parquet_open(&file, parquet_part_path(&rows.heap, folder, name, ctx->identity.run, ctx->identity.worker),
                           &table->table);
    err = err ? err : parquet_add(&file, &source, ctx->pool);
    return err || heap_failed(ctx->heap) ? err : parquet_commit(&file);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && raw_table_at(i); i++)
        err = write_part(ctx, raw_table_at(i));
    if (err)
        ((struct parquet_parts_row *)table_add(table))->failure = table_intern_text(table, err->message);
    error_destroy(err);
}

static const struct column columns[] = {PARQUET_PARTS_COLUMNS(COLUMN)};

const struct analysis parquet_parts_analysis = {
    .table = {"parquet_parts", "What went wrong in writing a worker's raw tables.", TABLE_COLUMNS(columns)},
    .needs = NEED_SPANS | NEED_ARGS | NEED_SAMPLES | NEED_TIMELINE | NEED_RUN_START,
    .digest = digest,
    .internal = true,
};

const struct exporter parquet_exporter = {"parquet", ".parquet"};
