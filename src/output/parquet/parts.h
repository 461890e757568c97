// The files of a Parquet export: a folder for each table, with a file for each run or, of raw tables, for each worker.
#pragma once

#include "analyze/analysis.h"
#include "output/export/exporter.h"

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
