// Changing a git repository that others may be changing too, through the user's own git.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

// A fresh clone. Only the files that repository_write has written in it are committed.
struct working_copy {
    struct heap *heap;
    const char *folder;
    VEC(const char *) written;
};

struct repository_change {
    const char *address;
    const char *branch; // null for the default one; it is made if it is missing
    const char *message;
    // Writes the change into a fresh copy. It is called again, with another, whenever someone else has pushed first.
    struct error *(*apply)(void *context, struct working_copy *copy);
    void *context;
    struct buffer *made_branch; // may be null: it gets the branch's name if the push made it
};

// It never forces, and makes no commit if nothing changed. A signal that ends us ends git too, and removes the clone.
MUST_USE struct error *repository_push(const struct repository_change *change);

// These take a path below the copy. They follow no link, since whoever can push could point one anywhere.
MUST_USE struct error *repository_write(struct working_copy *copy, const char *path, struct bytes content);
// `*content` has null data if there is no such file.
MUST_USE struct error *repository_read(struct heap *heap, struct working_copy *copy, const char *path,
                                       struct bytes *content);
// Whether a name in the folder matches the shell pattern, in any case.
MUST_USE struct error *repository_has(struct working_copy *copy, const char *folder, const char *pattern, bool *found);
