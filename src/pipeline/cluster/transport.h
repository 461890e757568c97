// How the ranks of a cluster reach each other. src/mpi implements it.
#pragma once

#include "base/buffer.h"

// Only the main thread calls it. A failure ends all ranks, with a message.
struct cluster {
    size_t rank, size;
    size_t ranks_on_machine;
    // Does not wait. Messages from one rank to another keep their order.
    void (*send)(struct cluster *cluster, size_t to, struct bytes message);
    // Does not wait. Replaces the buffer's contents if it returns true.
    bool (*receive)(struct cluster *cluster, size_t *from, struct buffer *message);
    void (*fail)(struct cluster *cluster, const char *reason); // does not return
};
