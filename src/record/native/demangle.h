// The names of C++ and Rust functions as their authors wrote them.
#pragma once

#include "base/buffer.h"

// Start one zeroed. It loads the C++ runtime when it meets the first name that needs it.
struct demangler {
    char *(*demangle)(const char *name, char *out, size_t *size, int *status);
    bool has_looked;
};

// Appends the name, demangled if it can be.
void demangler_add(struct demangler *demangler, const char *name, struct buffer *out);
