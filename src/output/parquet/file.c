#include "output/parquet/chunk.h"
#include "output/parquet/thrift.h"

#include <stdlib.h>

#define MAGIC "PAR1"
enum {
    GROUP_ROWS = 1 << 17,
    CODEC_ZSTD = 6,
    REPETITION_OPTIONAL = 1,
    CONVERTED_UTF8 = 0,
    CONVERTED_TIMESTAMP_MICROS = 10
};

struct error *parquet_open(struct parquet_file *file, const char *path, const struct table_decl *decl)
{
    *file = (struct parquet_file){.decl = decl, .offset = strlen(MAGIC), .groups.heap = &file->heap};
    path = path ? heap_text(&file->heap, bytes_of(path)) : NULL;
    struct error *err = !path || heap_failed(&file->heap) ? error_no_memory() : outfile_open(&file->file, path);
    if (!err)
        sink_write(&file->file.sink, BYTES(MAGIC));
    return err;
}

void parquet_deinit(struct parquet_file *file)
{
    outfile_deinit(&file->file);
    heap_deinit(&file->heap);
    *file = (struct parquet_file){0};
}

// ---- Row groups

struct group {
    struct heap heap;
    size_t first, end;
    struct buffer data;
    struct chunk_facts chunks[MOST_COLUMNS];
};

struct encoding_job {
    const struct parquet_source *source;
    struct group *groups;
};

static void encode_group(void *argument, size_t index)
{
    const struct encoding_job *job = argument;
    struct group *group = &job->groups[index];
    CLEANUP(heap_deinit) struct heap heap = {0};
    CLEANUP(chunk_encoder_deinit) struct chunk_encoder encoder = {.heap = &heap};
    void *cursor = job->source->open(job->source->context);
    for (size_t column = 0; cursor && column < job->source->decl->column_count; column++)
        group->chunks[column] =
            chunk_encode(&encoder, job->source, cursor, column, group->first, group->end, &group->data);
    if (!cursor || !job->source->close(cursor) || heap_failed(&heap))
        heap_fail(&group->heap);
}

static void describe_chunk(struct thrift *t, const struct column *column, const struct chunk_facts *chunk, int64_t rows,
                           int64_t offset)
{
    static const enum encoding encodings[] = {ENCODING_PLAIN, ENCODING_RLE, ENCODING_RLE_DICTIONARY};
    thrift_begin(t, THRIFT_ELEMENT);
    thrift_i64(t, 2, 0); // file_offset, which is obsolete
    thrift_begin(t, 3);
    thrift_i32(t, 1, physical_type_of(column->type));
    size_t encoding_count = COUNT_OF(encodings) - !chunk->dictionary_bytes;
    thrift_list(t, 2, THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        thrift_i32(t, THRIFT_ELEMENT, encodings[i]);
    thrift_list(t, 3, THRIFT_BINARY, 1);
    thrift_binary(t, THRIFT_ELEMENT, bytes_of(column->name));
    thrift_i32(t, 4, CODEC_ZSTD);
    thrift_i64(t, 5, rows);
    thrift_i64(t, 6, (int64_t)chunk->unpacked_bytes);
    thrift_i64(t, 7, (int64_t)chunk->packed_bytes);
    thrift_i64(t, 9, offset + (int64_t)chunk->dictionary_bytes);
    if (chunk->dictionary_bytes)
        thrift_i64(t, 11, offset);
    thrift_begin(t, 12); // statistics
    thrift_i64(t, 3, (int64_t)chunk->null_count);
    if (chunk->has_bounds) {
        thrift_binary(t, 5, chunk->most);
        thrift_binary(t, 6, chunk->least);
    }
    thrift_end(t);
    thrift_end(t);
    thrift_end(t);
}

static void write_group(struct parquet_file *file, const struct group *group)
{
    struct thrift t = {.out = &file->groups};
    int64_t rows = (int64_t)(group->end - group->first), start = (int64_t)file->offset, unpacked_bytes = 0;
    thrift_begin(&t, THRIFT_ELEMENT);
    thrift_list(&t, 1, THRIFT_STRUCT, file->decl->column_count);
    for (size_t i = 0; i < file->decl->column_count; i++) {
        describe_chunk(&t, &file->decl->columns[i], &group->chunks[i], rows, (int64_t)file->offset);
        file->offset += group->chunks[i].packed_bytes;
        unpacked_bytes += (int64_t)group->chunks[i].unpacked_bytes;
    }
    thrift_i64(&t, 2, unpacked_bytes);
    thrift_i64(&t, 3, rows);
    thrift_i64(&t, 5, start);
    thrift_i64(&t, 6, (int64_t)group->data.count);
    thrift_end(&t);
    file->group_count++;
    file->row_count += (uint64_t)rows;
    sink_write(&file->file.sink, buffer_bytes(&group->data));
}

struct error *parquet_add(struct parquet_file *file, const struct parquet_source *source, struct thread_pool *pool)
{
    size_t most = pool ? 4 * thread_pool_size(pool) : 1;
    struct encoding_job job = {source, HEAP_ARRAY(&file->heap, struct group, most)};
    for (size_t row = 0;
         job.groups && row < source->row_count && !heap_failed(&file->heap) && sink_drain(&file->file.sink);) {
        size_t count = 0;
        for (; count < most && row < source->row_count; row += GROUP_ROWS, count++)
            job.groups[count] = (struct group){.first = row,
                                               .end = min_size(row + GROUP_ROWS, source->row_count),
                                               .data.heap = &job.groups[count].heap};
        parallel_for(count > 1 ? pool : NULL, count, encode_group, &job);
        for (struct group *group = job.groups; group < job.groups + count; group++) {
            if (heap_failed(&group->heap))
                heap_fail(&file->heap);
            else
                write_group(file, group);
            heap_deinit(&group->heap);
        }
    }
    heap_free(&file->heap, job.groups);
    return heap_failed(&file->heap) ? error_no_memory() : sink_flush(&file->file.sink);
}

// ---- From a table

struct table_cursor {
    struct heap heap;
    const struct table *table;
    struct buffer scratch;
};

static void *open_table(void *table)
{
    struct table_cursor *cursor = malloc(sizeof *cursor);
    if (cursor)
        *cursor = (struct table_cursor){.table = table, .scratch.heap = &cursor->heap};
    return cursor;
}

// Dates are in microseconds, since Spark refuses nanoseconds.
static struct value get_cell(void *own, size_t row, size_t column)
{
    struct table_cursor *cursor = own;
    struct value value = table_value(cursor->table, row, column, &cursor->scratch);
    if (value.type && cursor->table->decl->columns[column].type == COLUMN_DATE)
        value.integer /= 1000;
    return value;
}

static bool close_table(void *own)
{
    struct table_cursor *cursor = own;
    bool failed = heap_failed(&cursor->heap);
    heap_deinit(&cursor->heap);
    free(cursor);
    return !failed;
}

struct error *parquet_add_table(struct parquet_file *file, const struct table *table, struct thread_pool *pool)
{
    return parquet_add(
        file, &(struct parquet_source){table->decl, table->row_count, (void *)table, open_table, get_cell, close_table},
        pool);
}

// ---- The footer

static void describe_column(struct thrift *t, const struct column *column)
{
    enum physical_type type = physical_type_of(column->type);
    thrift_begin(t, THRIFT_ELEMENT);
    thrift_i32(t, 1, type);
    thrift_i32(t, 3, REPETITION_OPTIONAL);
    thrift_binary(t, 4, bytes_of(column->name));
    if (type == PHYSICAL_BYTE_ARRAY) {
        thrift_i32(t, 6, CONVERTED_UTF8);
        thrift_begin(t, 10); // logicalType
        thrift_empty(t, 1);  // STRING
        thrift_end(t);
    } else if (column->type == COLUMN_DATE) {
        thrift_i32(t, 6, CONVERTED_TIMESTAMP_MICROS);
        thrift_begin(t, 10);
        thrift_begin(t, 8);      // TIMESTAMP
        thrift_bool(t, 1, true); // in UTC
        thrift_begin(t, 2);
        thrift_empty(t, 2); // MICROS
        thrift_end(t);
        thrift_end(t);
        thrift_end(t);
    }
    thrift_end(t);
}

struct error *parquet_commit(struct parquet_file *file)
{
    const struct table_decl *decl = file->decl;
    struct buffer footer = {.heap = &file->heap};
    struct thrift t = {.out = &footer};
    thrift_begin(&t, THRIFT_ELEMENT);
    thrift_i32(&t, 1, 1); // version
    thrift_list(&t, 2, THRIFT_STRUCT, 1 + decl->column_count);
    thrift_begin(&t, THRIFT_ELEMENT); // the root of the schema
    thrift_binary(&t, 4, bytes_of(decl->name));
    thrift_i32(&t, 5, (int64_t)decl->column_count);
    thrift_end(&t);
    for (size_t i = 0; i < decl->column_count; i++)
        describe_column(&t, &decl->columns[i]);
    thrift_i64(&t, 3, (int64_t)file->row_count);
    thrift_list(&t, 4, THRIFT_STRUCT, file->group_count);
    buffer_add(&footer, buffer_bytes(&file->groups));
    // Spark trusts the statistics of texts only if this has the form of an application and a version.
    thrift_binary(&t, 6, BYTES(PARQUET_CREATOR " 1.0.0 (build parquet)"));
    thrift_list(&t, 7, THRIFT_STRUCT, decl->column_count);
    for (size_t i = 0; i < decl->column_count; i++) {
        thrift_begin(&t, THRIFT_ELEMENT);
        thrift_empty(&t, 1); // statistics are in the type's own order
        thrift_end(&t);
    }
    thrift_end(&t);
    uint32_t size = (uint32_t)footer.count;
    buffer_add(&footer, (struct bytes){(const char *)&size, sizeof size});
    buffer_add_text(&footer, MAGIC);
    sink_write(&file->file.sink, buffer_bytes(&footer));
    return heap_failed(&file->heap) ? error_no_memory() : outfile_commit(&file->file);
}
