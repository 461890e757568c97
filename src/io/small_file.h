// Files that are read whole: settings, and small tables.
#pragma once

#include "base/buffer.h"
#include "io/source.h"

// Adds the file's text to `out`: decompressed, as UTF-8, and without a byte order mark. One of more than 256 MiB is
// refused. It may be a pipe, or "-" for standard input. The error does not name the file.
MUST_USE struct error *small_file_read(struct file_ref file, struct buffer *out);
