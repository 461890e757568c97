// Uses process_vm_readv, which takes many ranges in one call.
#include "record/process/remote.h"

#include "record/process/procfs.h"

#include <assert.h>
#include <errno.h>

static struct iovec far_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr): never followed here
}

// A process whose first thread has ended no longer answers to its own id.
static ssize_t read_ranges(int pid, const struct iovec *local, const struct iovec *remote, size_t count)
{
    ssize_t got = process_vm_readv(pid, local, count, remote, count, 0);
    return got < 0 && errno == ESRCH ? process_vm_readv(proc_live_thread(pid), local, count, remote, count, 0) : got;
}

static ssize_t read_range(int pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = far_range(address, size);
    return read_ranges(pid, &local, &remote, 1);
}

int remote_read(int pid, uint64_t address, void *out, size_t size)
{
    ssize_t got = read_range(pid, address, out, size);
    if (got == (ssize_t)size)
        return 0;
    memset(out, 0, size);
    return got < 0 ? errno : EFAULT;
}

size_t remote_read_some(int pid, uint64_t address, void *out, size_t size)
{
    ssize_t got = read_range(pid, address, out, size);
    return got > 0 ? (size_t)got : 0;
}

uint64_t remote_word(int pid, uint64_t address)
{
    uint64_t word;
    remote_read(pid, address, &word, sizeof word);
    return word;
}

bool remote_write(int pid, uint64_t address, const void *data, size_t size)
{
    struct iovec local = {(void *)data, size}, remote = far_range(address, size);
    return process_vm_writev(proc_live_thread(pid), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

void remote_batch_start(struct remote_batch *batch, int pid)
{
    batch->pid = pid;
    batch->count = 0;
}

void remote_batch_add(struct remote_batch *batch, uint64_t address, void *out, size_t size)
{
    if (batch->count == BATCH_SIZE)
        remote_batch_run(batch);
    batch->local[batch->count] = (struct iovec){out, size};
    batch->remote[batch->count++] = far_range(address, size);
}

// The kernel stops at the first range that it cannot read, so the rest is asked for again.
void remote_batch_run(struct remote_batch *batch)
{
    for (size_t at = 0; at < batch->count; at++) {
        size_t count = batch->count - at;
        ssize_t got = read_ranges(batch->pid, batch->local + at, batch->remote + at, count);
        for (; at < batch->count && got >= (ssize_t)batch->local[at].iov_len; at++)
            got -= (ssize_t)batch->local[at].iov_len;
        if (at < batch->count)
            memset(batch->local[at].iov_base, 0, batch->local[at].iov_len);
    }
    batch->count = 0;
}

void prefetch_begin(struct remote_prefetch *prefetch)
{
    struct prefetched_reads spare = prefetch->last;
    prefetch->last = prefetch->current;
    prefetch->current = spare;
    prefetch->current.count = prefetch->next = 0;
    struct remote_batch batch;
    remote_batch_start(&batch, prefetch->pid);
    VEC_EACH (read, &prefetch->last)
        remote_batch_add(&batch, read->address, read->data, read->size);
    remote_batch_run(&batch);
}

void prefetch_read(struct remote_prefetch *prefetch, uint64_t address, void *out, size_t size)
{
    enum { LOOK_AHEAD = 16 }; // past what the walk no longer visits
    assert(size <= PREFETCH_MOST_BYTES);
    if (vec_reserve(prefetch->heap, &prefetch->current, 1)) {
        struct prefetched_read *read = &prefetch->current.items[prefetch->current.count++];
        read->address = address;
        read->size = size;
    }
    for (size_t i = prefetch->next; i < prefetch->last.count && i < prefetch->next + LOOK_AHEAD; i++) {
        const struct prefetched_read *read = &prefetch->last.items[i];
        if (read->address == address && read->size == size) {
            memcpy(out, read->data, size);
            prefetch->next = i + 1;
            return;
        }
    }
    remote_read(prefetch->pid, address, out, size);
}

uint64_t prefetch_word(struct remote_prefetch *prefetch, uint64_t address)
{
    uint64_t word;
    prefetch_read(prefetch, address, &word, sizeof word);
    return word;
}
