// The messages of an rbperf file, whichever way it stores them. Private to this folder.
#pragma once

#include "io/protobuf.h"
#include "read/stacks/memo.h"

struct rbperf_reading {
    struct worker *worker;
    struct memo memo;
    struct map strings; // by key: the id in the worker, plus 1
    uint64_t offset;    // of the message in hand

    // The last sample's thread, which is likely the next one's.
    bool has_thread;
    int32_t pid, tid;
    struct buffer comm;
    uint32_t thread;
};

// Each gives the fault of a message that does not decode, which then adds nothing.

// A field of the Profile, other than a sample.
enum pb_fault rbperf_read_profile_field(struct rbperf_reading *reading, const struct pb_field *field);
enum pb_fault rbperf_read_sample(struct rbperf_reading *reading, struct bytes message);
// Whether a sample refers to the string table.
bool rbperf_sample_has_keys(struct bytes message);
