// Reading the memory of another process, in few system calls. What cannot be read comes back as zeros, which no check
// of a pointer or a type accepts.
#pragma once

#include "base/vec.h"

#include <stdint.h>
#include <sys/uio.h>

// Returns 0 or an errno value.
int remote_read(int pid, uint64_t address, void *out, size_t size);
// Reads as far as the memory goes, and returns how far that is.
size_t remote_read_some(int pid, uint64_t address, void *out, size_t size);
uint64_t remote_word(int pid, uint64_t address);
bool remote_write(int pid, uint64_t address, const void *data, size_t size);

// The word, or half of one, at an offset in a copy.
static inline uint64_t word_at(const void *copy, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)copy + offset, sizeof word);
    return word;
}

static inline uint32_t half_at(const void *copy, size_t offset)
{
    uint32_t half;
    memcpy(&half, (const char *)copy + offset, sizeof half);
    return half;
}

enum { BATCH_SIZE = 128 };

// Reads that are made together, in order. The results are there after remote_batch_run.
struct remote_batch {
    int pid;
    size_t count;
    struct iovec local[BATCH_SIZE], remote[BATCH_SIZE];
};

void remote_batch_start(struct remote_batch *batch, int pid);
void remote_batch_add(struct remote_batch *batch, uint64_t address, void *out, size_t size);
void remote_batch_run(struct remote_batch *batch);

enum { PREFETCH_MOST_BYTES = 96 };

struct prefetched_read {
    uint64_t address;
    size_t size;
    char data[PREFETCH_MOST_BYTES];
};

// Speeds up a walk along pointers that mostly goes as it did last time: all that the last walk read is fetched again in
// one batch. Start one as `{.heap = heap, .pid = pid}`.
struct remote_prefetch {
    struct heap *heap;
    int pid;
    struct prefetched_reads {
        struct prefetched_read *items;
        size_t count, capacity;
    } last, current;
    size_t next; // in `last`
};

void prefetch_begin(struct remote_prefetch *prefetch);
void prefetch_read(struct remote_prefetch *prefetch, uint64_t address, void *out, size_t size);
uint64_t prefetch_word(struct remote_prefetch *prefetch, uint64_t address);
