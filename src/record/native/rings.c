// Maps the rings as perf_event_open(2) describes, and copies their records to one queue, which is bounded in size.
#include "record/native/rings.h"

#include "base/arith.h"
#include "record/process/ptrace.h"
#include "record/process/remote.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MOST_QUEUED_BYTES (64 * MIB)
#define MOST_RING_BYTES (64 * MIB) // all together

int perf_open(struct perf_event_attr *attributes, int tid, int cpu)
{
    attributes->size = sizeof *attributes;
    attributes->exclude_hv = true;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_sample rings_parse_sample(struct bytes record)
{
    struct perf_sample parts = {0};
    memcpy(&parts.head, record.data, min_size(sizeof parts.head, record.size));
    struct bytes rest = bytes_after(record, min_size(sizeof parts.head, record.size));
    parts.head.chain_size = min_size(parts.head.chain_size, rest.size / 8);
    parts.chain = rest.data;
    rest = bytes_after(rest, 8 * parts.head.chain_size);
    size_t stack_at = 8 + 8 * SAMPLED_REGISTER_COUNT + 8; // after their kind, the registers, and the stack's size
    if (rest.size >= stack_at && word_at(rest.data, 0) == PERF_SAMPLE_REGS_ABI_64) {
        parts.registers = rest.data + 8;
        parts.stack = bytes_after(rest, stack_at);
    }
    return parts;
}

static void copy_out(const struct ring *ring, uint64_t position, void *out, size_t size)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    size_t start = position & (ring->size_bytes - 1), first = min_size(size, ring->size_bytes - start);
    memcpy(out, data + start, first);
    memcpy((char *)out + first, data, size - first);
}

// The kernel makes room for the whole of a stack, and says in the last word how much of it there was.
static size_t useful_size(const struct ring *ring, uint64_t position, size_t size)
{
    uint64_t chain_size, kind = 0, room = 0, filled;
    copy_out(ring, position + offsetof(struct perf_sample_head, chain_size), &chain_size, 8);
    size_t kind_at = sizeof(struct perf_sample_head) + 8 * chain_size,
           stack_at = kind_at + 16 + 8 * SAMPLED_REGISTER_COUNT;
    if (stack_at > size)
        return size;
    copy_out(ring, position + kind_at, &kind, 8);
    copy_out(ring, position + stack_at - 8, &room, 8);
    copy_out(ring, position + size - 8, &filled, 8);
    return kind && room ? min_size(stack_at + filled, size) : size;
}

static void drain(struct rings *rings, struct ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    struct buffer *queue = &rings->queue;
    struct perf_event_header header = {.size = 1};
    for (uint64_t tail = ring->control->data_tail; tail < head && header.size; tail += header.size) {
        copy_out(ring, tail, &header, sizeof header);
        bool is_sample = header.type == PERF_RECORD_SAMPLE;
        uint16_t size = is_sample ? (uint16_t)useful_size(ring, tail, header.size) : header.size;
        if (size < sizeof header || (is_sample && queue->count > MOST_QUEUED_BYTES) ||
            !vec_reserve(queue->heap, queue, size)) {
            rings->dropped_count += is_sample;
            continue;
        }
        copy_out(ring, tail, queue->items + queue->count, size);
        memcpy(queue->items + queue->count + offsetof(struct perf_event_header, size), &size, sizeof size);
        queue->count += size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

static void *drain_thread(void *context)
{
    struct rings *rings = context;
    while (!rings->polled[rings->list.count].revents) {
        poll(rings->polled, rings->list.count + 1, -1);
        pthread_mutex_lock(&rings->lock);
        VEC_EACH (ring, &rings->list)
            drain(rings, ring);
        pthread_mutex_unlock(&rings->lock);
    }
    return NULL;
}

int64_t rings_take(struct rings *rings, struct buffer *records)
{
    pthread_mutex_lock(&rings->lock);
    VEC_EACH (ring, &rings->list)
        drain(rings, ring);
    buffer_add(records, buffer_bytes(&rings->queue));
    int64_t dropped_count = rings->dropped_count;
    rings->queue.count = 0;
    rings->dropped_count = 0;
    pthread_mutex_unlock(&rings->lock);
    return dropped_count;
}

static void close_rings(struct rings *rings)
{
    VEC_EACH (ring, &rings->list) {
        if (ring->control)
            munmap(ring->control, ring->size_bytes + (size_t)getpagesize());
        close(ring->fd);
    }
    rings->list.count = 0;
}

// A ring belongs to an event that counts nothing, on ourselves, so that it outlasts every thread that writes to it.
static int open_rings(struct rings *rings, int cpu_count, size_t size_bytes)
{
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_DUMMY,
                                             .exclude_kernel = true,
                                             .use_clockid = true,
                                             .clockid = CLOCK_MONOTONIC,
                                             .watermark = true,
                                             .wakeup_watermark = (uint32_t)(size_bytes / 4)};
        if (!vec_reserve(&rings->heap, &rings->list, 1))
            return ENOMEM;
        int fd = perf_open(&attributes, 0, cpu);
        if (fd < 0 && errno == ENODEV) // it is offline
            continue;
        if (fd < 0)
            return errno;
        void *control = mmap(NULL, size_bytes + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        rings->list.items[rings->list.count++] =
            (struct ring){cpu, fd, control == MAP_FAILED ? NULL : control, size_bytes};
        if (control == MAP_FAILED)
            return ENOBUFS;
    }
    return rings->list.count ? 0 : ENODEV;
}

int rings_open(struct rings *rings, size_t wanted_bytes)
{
    const size_t least_bytes = 128 * KIB;
    int cpu_count = (int)sysconf(_SC_NPROCESSORS_CONF), code = ENOBUFS;
    size_t size_bytes = 512 * KIB; // what any user may lock for each CPU
    while (size_bytes < wanted_bytes && size_bytes * 2 * (size_t)cpu_count <= MOST_RING_BYTES)
        size_bytes *= 2;
    for (; code == ENOBUFS && size_bytes >= least_bytes; size_bytes /= 2)
        if ((code = open_rings(rings, cpu_count, size_bytes)))
            close_rings(rings);
    if (code)
        return code;
    rings->queue.heap = &rings->heap;
    size_t count = rings->list.count;
    if (!(rings->polled = HEAP_ARRAY(&rings->heap, struct pollfd, count + 1)))
        code = ENOMEM;
    else if ((rings->quit_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        code = EMFILE;
    for (size_t i = 0; !code && i <= count; i++)
        rings->polled[i] = (struct pollfd){i < count ? rings->list.items[i].fd : rings->quit_fd, POLLIN};
    sigset_t mask = suspend_defer();
    if (!code && (code = pthread_create(&rings->drain_thread, NULL, drain_thread, rings)))
        close(rings->quit_fd);
    suspend_allow(&mask);
    if (!(rings->is_open = !code))
        close_rings(rings);
    return code;
}

void rings_deinit(struct rings *rings)
{
    if (rings->is_open) {
        eventfd_write(rings->quit_fd, 1);
        pthread_join(rings->drain_thread, NULL);
        close(rings->quit_fd);
    }
    close_rings(rings);
    heap_deinit(&rings->heap);
}
