// The folder of a Parquet export. It has a subfolder for each table, with a file for each run or, of raw tables, for
// each worker. It is filled under a temporary name, and renamed when it is whole.
#pragma once

#include "analyze/analysis.h"
#include "base/error.h"
#include "base/heap.h"
#include "base/interrupt.h"
#include "output/export/exporter.h"

struct parquet_folder {
    struct heap *heap;
    const char *path;
    struct temporary partial; // the folder to fill
};

// Fails unless the place is free, an empty folder, or an earlier export with nothing else in it. The folder must not
// move afterwards; start it zeroed.
MUST_USE struct error *parquet_folder_open(struct parquet_folder *folder, struct heap *heap, struct bytes path);
MUST_USE struct error *parquet_folder_commit(struct parquet_folder *folder);
// Removes what was not committed.
void parquet_folder_deinit(struct parquet_folder *folder);

// It only names the format: a folder is not written through a sink.
extern const struct exporter parquet_exporter;

// `worker` may be null. Any names give a file name that is safe, and that no others give. Null if the heap fails.
const char *parquet_part_path(struct heap *heap, const char *folder, const char *table, const char *run,
                              const char *worker);

// An analysis only in form, so that it runs wherever the worker is read, on any thread or rank: it writes the worker's
// raw tables into the settings' `parts_folder`. Its rows are its failures.
extern const struct analysis parquet_parts_analysis;

#define PARQUET_PARTS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(failure, TEXT, KEY, "Why a file could not be written.")

struct parquet_parts_row {
    PARQUET_PARTS_COLUMNS(ROW_FIELD)
};
