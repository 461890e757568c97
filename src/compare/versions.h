// Names that differ only in where the code was installed.
#pragma once

#include "base/buffer.h"

// Appends the name with a '*' for each folder of a release, as in "/releases/20240131/", and for each version in a
// folder's name, as in "/rack-2.2.8/", "/net@v0.17.0/", "/3.2.0/" and "/python3.11/".
void add_without_versions(struct buffer *out, struct bytes name);
