// Long C++ names, such as those of kernels, made short enough to read.
#pragma once

#include "output/style.h"

// Appends printable text in at most `width` columns. Of a C++ name it drops, until it fits: the return type and the
// parameters; namespaces; template arguments that are mere numbers and flags; and then the deepest arguments.
void name_add_shortened(struct buffer *out, struct style style, struct bytes name, size_t width);
