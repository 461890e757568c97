// The folder of a Parquet export. It is filled beside its place, and takes that when it is whole.
#pragma once

#include "base/error.h"
#include "base/heap.h"
#include "base/interrupt.h"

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
