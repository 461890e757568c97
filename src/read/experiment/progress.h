// progress.xml: which of an experiment's runs are done, and which are left.
#pragma once

#include "base/vec.h"
#include "io/source.h"

struct listed_run {
    int64_t id, repetition;
    const char *device, *subject;
    const char *browser; // "" if there is none
};

struct listed_runs {
    struct listed_run *items;
    size_t count, capacity;
};

struct progress_file {
    const struct file_system *system; // that holds the experiment's folder
    const char *config_hash;
    struct listed_runs done, left;
    // The rest is ours. Android Runner's files have version 0.
    int64_t version, seed;
    const char *config_path; // where the config was, or null
    const char *directory;   // the working directory, or null
    bool unclosed;           // what follows a subject's last run was not finished for the last one done
};

enum { PROGRESS_VERSION = 1 };

// All of it lives on the heap. The error does not name the file.
MUST_USE struct error *progress_file_read(struct heap *heap, struct file_ref file, struct progress_file *progress);
