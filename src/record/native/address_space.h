// The code that one process has mapped, and the names of its addresses. Start one as `{.objects = objects, .pid =
// pid}`.
#pragma once

#include "record/native/object.h"

struct space {
    struct objects *objects;
    int pid;
    struct mappings code;        // their paths are interned
    VEC(struct object *) opened; // by mapping; null until it is needed

    // The list that a JIT compiler writes to /tmp/perf-PID.map.
    struct extents jit;
    uint64_t jit_bytes; // that have been read
    int64_t jit_read_ns;
    int inner_pid;
};

void space_deinit(struct space *space);
// Replaces whatever it overlaps.
void space_add(struct space *space, struct mapping mapping);
// Takes the mappings from /proc. Returns 0 or an errno value.
int space_load(struct space *space);
// The object at a live address, and the address within it. Null if there is none, or it could not be read.
struct object *space_locate(struct space *space, uint64_t live, uint64_t *address);

// A native stack as addresses, the leaf first. Each lies within the instruction that is running, or that made the call.
struct trail {
    uint64_t *items;
    size_t count, capacity;
    bool is_whole;
    bool lacked_register; // it would have gone on if it had known one more
};

struct live_frames {
    struct live_frame *items;
    size_t count, capacity;
};

// Replaces `frames`, which are on the objects' heap, with the trail's, the root first.
void space_name(struct space *space, const struct trail *trail, struct live_frames *frames);
