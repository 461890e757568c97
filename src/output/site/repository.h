// Changing a git repository that others may be changing too, through the user's own git.
#pragma once

#include "base/error.h"
#include "base/heap.h"

struct repository_change {
    const char *address;
    const char *branch; // null for the default one; it is made if it is missing
    const char *message;
    // Writes the change into a fresh copy. It is called again, with another, whenever someone else has pushed first.
    struct error *(*apply)(void *context, const char *copy);
    void *context;
};

// It never forces, and makes no commit if nothing changed.
MUST_USE struct error *repository_push(const struct repository_change *change);

// These take a path below the copy. They follow no link, since whoever can push could point one anywhere.
MUST_USE struct error *repository_write(const char *copy, const char *path, struct bytes content);
// `*content` has null data if there is no such file.
MUST_USE struct error *repository_read(struct heap *heap, const char *copy, const char *path, struct bytes *content);
