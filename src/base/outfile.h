// An output file that appears whole or not at all. Write to `sink`, then commit; without that nothing is left.
//
// "-" is standard output. That, a device and a pipe are written to directly. A symbolic link is written through.
#pragma once

#include "base/interrupt.h"
#include "base/sink.h"

struct outfile {
    struct sink sink;
    const char *path;           // where it will be; null if it is written directly
    struct temporary temporary; // its name meanwhile, if it has one
    bool is_open;
    bool durable; // the caller's to set: commit waits until the bytes are on the disk
};

// `path` is borrowed. The outfile must not move afterwards; start it zeroed.
MUST_USE struct error *outfile_open(struct outfile *file, const char *path);
void outfile_deinit(struct outfile *file);
MUST_USE struct error *outfile_commit(struct outfile *file);

// All three steps.
MUST_USE struct error *outfile_write(const char *path, struct bytes content);
// Makes the folder, and those above it that are missing.
MUST_USE struct error *outfile_make_folders(const char *path);
// Likewise, but only the folder itself.
MUST_USE struct error *outfile_make_folder(const char *path);
