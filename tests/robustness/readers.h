// Discovery and the readers alone, on files in memory. Without a disk or a command, a fuzzer gets many more tries.
#pragma once

#include "io/memory_files.h"

// Reads every worker below "in", and aborts if one breaks a promise of the model. `choice` picks what is kept of it,
// and whether it is read again in other chunks, which must give the same worker.
void read_in_memory(const struct memory_file *files, size_t count, size_t choice);
