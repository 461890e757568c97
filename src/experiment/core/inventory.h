// The files below a folder at one moment, so that what a run added or changed can be told afterwards.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strpool.h"

struct inventory_entry {
    struct bytes path; // below the folder; a NUL follows it
    int64_t size_bytes, changed_ns;
    bool is_folder, is_file;
};

// It lives on its heap. Start as `{.paths.heap = heap}`.
struct inventory {
    struct strpool paths;
    VEC(struct inventory_entry) items; // a folder comes before what it holds
};

// Links are not followed. With `skipped`, that folder and hidden ones are left out.
void inventory_take(struct inventory *inventory, const char *folder, const char *skipped);
// Null if it was not there.
const struct inventory_entry *inventory_find(const struct inventory *inventory, struct bytes path);
// Whether it is a file that is new or has changed since the inventory.
bool inventory_is_new_or_changed(const struct inventory *inventory, const struct inventory_entry *item);

// Only paths and sizes are kept. Reading fails if the text is not whole.
void inventory_write(const struct inventory *inventory, struct buffer *out);
bool inventory_read(struct inventory *inventory, struct bytes text);
// Removes what is new in the folder, and cuts files that have grown back to their size.
MUST_USE struct error *inventory_restore(const struct inventory *inventory, const char *folder);
