// What a single file is to the readers, for a command that is about to replace it.
#pragma once

#include "read/reader.h"

struct file_identity {
    const char *format;  // of the reader that takes it, or null
    const char *part_of; // or null: the input that it belongs to without being a trace, such as "an experiment"
};

// Both texts are static.
MUST_USE struct error *identify_file(const char *path, struct file_identity *identity);
