// The file `metadata` beside the streams. It is a constant of each ESMF release, so only its version is read.
// Private to this folder.
#pragma once

#include "read/esmf/packets.h"

struct metadata {
    enum { METADATA_MISSING, METADATA_FOREIGN, METADATA_ESMF } kind;
    enum trace_version version;
    char stated[32]; // the version as it is written
};

struct metadata metadata_beside(struct heap *heap, struct file_ref stream);
