// A file system whose files are bytes in memory, for tests and fuzzers.
#pragma once

#include "io/file.h"

struct memory_file {
    const char *path; // relative, without "." or "..". Folders are implied by the paths below them, and "." is the top
    struct bytes content;
};

struct memory_files {
    struct file_system system;
    const struct memory_file *files;
    size_t count;
};

// Borrows the files. Use `&memory.system` as the system of a file_ref, or as `files` in read_options.
struct memory_files memory_files_of(const struct memory_file *files, size_t count);
