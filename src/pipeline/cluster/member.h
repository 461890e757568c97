// What every rank does, the leader too: it digests units and merges blocks. Private to this folder.
#pragma once

#include "io/wire.h"
#include "pipeline/cluster/cluster.h"
#include "pipeline/job.h"

enum message_kind {
    MESSAGE_PLAN,    // from the leader: the requests
    MESSAGE_READY,   // the answer: how many threads the rank has
    MESSAGE_UNIT,    // from the leader: one to digest
    MESSAGE_DIGEST,  // to the owner of its block
    MESSAGE_FREE,    // to the leader: a unit is done
    MESSAGE_BLOCK,   // to the leader
    MESSAGE_DISMISS, // from the leader
};

// Where a unit's digest belongs. The owner of a block is the rank with its index, counting round.
struct place {
    size_t block, block_size, position;
};

struct member {
    struct cluster *cluster;
    struct scheduler *scheduler;
    struct heap heap;
    struct heap pinned_heap; // does not spill: for jobs, and for the buffer that the network writes to
    struct buffer message;
    VEC(struct errand *) errands; // the oldest first
    VEC(struct gathering) blocks; // by index divided by the number of ranks
    size_t next_age;
    // The leader's: it takes its own messages without sending them.
    void (*lead)(void *context, size_t from, enum message_kind kind, struct pb_reader *reader);
    void *context;
};

// The member must not move afterwards. It ends only when it has nothing left to do.
void member_init(struct member *member, struct cluster *cluster, struct scheduler *scheduler);
void member_deinit(struct member *member);

// Whether another machine can read the unit, given what member_assign tells it.
bool unit_can_travel(const struct worker_input *input);
// For the leader: has a rank digest the unit of a job that has not been submitted.
void member_assign(struct member *member, size_t rank, struct job job, struct place place);
// Takes a MESSAGE_UNIT or a MESSAGE_DIGEST.
void member_handle(struct member *member, enum message_kind kind, struct pb_reader *reader);
// Passes on the digests that are done. With `idle`, it first waits a moment for one.
void member_advance(struct member *member, bool idle);
// Ends all ranks if the heap has failed, or the reader, which may be null, has met a fault.
void member_check(struct member *member, const struct heap *heap, const struct pb_reader *reader);
