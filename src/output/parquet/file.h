// A Parquet file: typed columns that may all be null, texts by dictionary, zstd pages, and row groups with statistics.
#pragma once

#include "analyze/raw/raw.h"
#include "base/outfile.h"

// How the footer's `created_by` starts.
#define PARQUET_CREATOR "tracelode version"

// Rows that several threads read at once, each through a cursor of its own.
struct parquet_source {
    const struct table_decl *decl;
    size_t row_count;
    void *context;
    void *(*open)(void *context); // null without memory
    struct value (*get)(void *cursor, size_t row, size_t column);
    bool (*close)(void *cursor); // false if memory ran out meanwhile
};

struct parquet_file {
    struct heap heap;
    struct outfile file;
    const struct table_decl *decl;
    uint64_t offset, row_count;
    struct buffer groups; // their descriptions
    size_t group_count;
};

// The file must not move afterwards; start it zeroed. It appears only when it is committed. A null path is
// one for which memory ran out.
MUST_USE struct error *parquet_open(struct parquet_file *file, const char *path, const struct table_decl *decl);
void parquet_deinit(struct parquet_file *file);
// Adds the rows as one or more row groups. `pool` may be null.
MUST_USE struct error *parquet_add(struct parquet_file *file, const struct parquet_source *source,
                                   struct thread_pool *pool);
MUST_USE struct error *parquet_add_table(struct parquet_file *file, const struct table *table,
                                         struct thread_pool *pool);
MUST_USE struct error *parquet_commit(struct parquet_file *file);
