// The perf ring buffers that the kernel writes samples to, one for each CPU. A thread of ours empties them, so that
// nothing is lost while a large debug file is read. Start one zeroed; it must not move after rings_open.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <stdint.h>

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    size_t size_bytes; // of the data, which follows a page of control
};

struct rings {
    struct heap heap;
    VEC(struct ring) list;
    struct pollfd *polled; // the rings, and then `quit_fd`
    int quit_fd;
    pthread_t drain_thread;
    bool is_open;

    pthread_mutex_t lock; // of what follows, and of the rings' tails
    struct buffer queue;
    int64_t dropped_count; // samples that came when the queue was full
};

int perf_open(struct perf_event_attr *attributes, int tid, int cpu);

// `wanted_bytes` for each CPU, or as much as may be locked. Returns 0 or an errno value.
int rings_open(struct rings *rings, size_t wanted_bytes);
void rings_deinit(struct rings *rings);
// Appends every record so far to `records`, and returns how many samples have been dropped since the last call.
// Of a sample's stack, which must be its last field, only what the kernel filled is kept.
int64_t rings_take(struct rings *rings, struct buffer *records);

// The fields of a sample that come before its stack.
struct perf_sample_head {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns, event_id;
    uint32_t cpu, unused;
    uint64_t period_ns, chain_size;
};

enum {
    SAMPLE_HEAD_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                         PERF_SAMPLE_CALLCHAIN,
    SAMPLED_REGISTERS = 0xff01ff, // on x86-64: all the general ones, and the pc
    SAMPLED_REGISTER_COUNT = 17,
};

struct perf_sample {
    struct perf_sample_head head;
    const char *chain;     // of `head.chain_size` words
    const char *registers; // null if it has none
    struct bytes stack;
};

// For a record that rings_take gave.
struct perf_sample rings_parse_sample(struct bytes record);
