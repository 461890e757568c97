#include "output/parquet/parts.h"

#include "output/parquet/file.h"

#include <ctype.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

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
