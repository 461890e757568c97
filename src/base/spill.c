// Small blocks are cut from shared chunks of the file, and reused through segregated free lists. A large block has a
// mapping of its own and a hole behind it, so it mostly grows without a copy. Disk space is claimed before it is used,
// since a full disk would otherwise end the program with SIGBUS.
//
// The kernel takes the file's pages back when memory is short, but it does not know our limit. So a thread watches the
// resident size, and drops the pages from the process whenever that is too large. They come back when they are touched.
#include "base/spill.h"

#include "base/arith.h"
#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LEAST_SHARE_BYTES MIB
#define MOST_SMALL_BYTES (2 * MIB)
#define CHUNK_BYTES (8 * MIB)
#define MAPPING_STEP_BYTES (64 * KIB) // a multiple of every page size
// A watch that dropped less than this at a time would mostly drop what is in use.
#define LEAST_DROP_BYTES (4 * MIB)
enum { SIZE_CLASSES = 64, ROOM_TO_GROW = 4, WATCH_PERIOD_NS = 1000000 };

struct file_mapping {
    struct file_mapping *next;
    char *data;
    size_t size_bytes, reserved_bytes; // that are mapped, and that it may grow to in place
    off_t offset;
};

// It is open while it has blocks.
struct spill_file {
    bool is_open;
    int fd;
    off_t end;
    size_t block_count;
    struct file_mapping *mappings;
    char *spare; // the unused end of the newest chunk
    size_t spare_bytes;
    void *free_lists[SIZE_CLASSES]; // linked through each block's first bytes
};

static _Atomic size_t limit_bytes = SIZE_MAX, held_bytes;
static atomic_int file_errno, refusal_errno; // why the file last failed; the same, once that has cost a block

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for these two
static struct spill_file file;
static bool is_watched;

static void reset_in_child(void)
{
    if (file.is_open)
        close(file.fd);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    file = (struct spill_file){0};
    is_watched = false;
    held_bytes = 0;
    refusal_errno = 0;
}

static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

void spill_set_limit(size_t memory_bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    limit_bytes = memory_bytes;
}

// ---- In memory

static bool charge_up_to(size_t size_bytes, size_t most_bytes)
{
    most_bytes = max_size(most_bytes, LEAST_SHARE_BYTES);
    size_t held = held_bytes;
    do {
        if (held > most_bytes || size_bytes > most_bytes - held)
            return false;
    } while (!atomic_compare_exchange_weak(&held_bytes, &held, held + size_bytes));
    return true;
}

bool spill_charge(size_t size_bytes) { return charge_up_to(size_bytes, limit_bytes / 2); }

bool spill_charge_without_file(size_t size_bytes)
{
    bool granted = charge_up_to(size_bytes, limit_bytes);
    if (!granted && file_errno != ENOMEM)
        refusal_errno = file_errno;
    return granted;
}

void spill_refund(size_t size_bytes) { held_bytes -= size_bytes; }

size_t spill_held_bytes(void) { return held_bytes; }

// ---- The resident size

static void *watch_resident_size(void *unused)
{
    size_t least_bytes = 0; // since the last drop
    for (bool goes_on = true; goes_on;) {
        nanosleep(&(struct timespec){.tv_nsec = WATCH_PERIOD_NS}, NULL);
        size_t resident_bytes = machine_resident_bytes(getpid());
        least_bytes = min_size(least_bytes, resident_bytes);
        bool drops =
            resident_bytes > limit_bytes && resident_bytes - least_bytes > max_size(limit_bytes / 4, LEAST_DROP_BYTES);
        pthread_mutex_lock(&lock);
        for (struct file_mapping *mapping = file.mappings; drops && mapping; mapping = mapping->next)
            madvise(mapping->data, mapping->size_bytes, MADV_DONTNEED);
        goes_on = is_watched = file.is_open;
        pthread_mutex_unlock(&lock);
        if (drops)
            least_bytes = machine_resident_bytes(getpid());
    }
    return unused;
}

// ---- The file. The lock is held, and a failure sets `file_errno`.

static bool open_file(void)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/tracelode-XXXXXX", machine_temporary_folder()) < (int)sizeof path;
    int fd = fits ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd < 0) {
        file_errno = fits ? errno : ENAMETOOLONG;
        return false;
    }
    unlink(path);
    file = (struct spill_file){.is_open = true, .fd = fd};
    // Where no thread can be had, the pages are left to the kernel.
    is_watched = is_watched || machine_start_background_thread(watch_resident_size);
    return true;
}

static void close_file_if_empty(void)
{
    if (!file.is_open || file.block_count)
        return;
    for (struct file_mapping *mapping = file.mappings, *next; mapping; mapping = next) {
        next = mapping->next;
        munmap(mapping->data, mapping->size_bytes);
        free(mapping);
    }
    close(file.fd);
    file = (struct spill_file){0};
}

// Returns 0 or an errno.
static int claim_disk(off_t offset, size_t size_bytes)
{
#ifdef __APPLE__ // it has no posix_fallocate
    off_t end = offset + (off_t)size_bytes;
    return lseek(file.fd, 0, SEEK_END) >= end || ftruncate(file.fd, end) == 0 ? 0 : errno;
#else
    int code;
    while ((code = posix_fallocate(file.fd, offset, (off_t)size_bytes)) == EINTR) {
    }
    return code;
#endif
}

// It may move. `size_bytes` is within what is reserved.
static bool extend_mapping(struct file_mapping *mapping, size_t size_bytes)
{
    if (size_bytes <= mapping->size_bytes)
        return true;
    int code = claim_disk(mapping->offset + (off_t)mapping->size_bytes, size_bytes - mapping->size_bytes);
    char *data =
        code ? MAP_FAILED : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, mapping->offset);
    if (data == MAP_FAILED) {
        file_errno = code ? code : errno;
        return false;
    }
    if (mapping->data)
        munmap(mapping->data, mapping->size_bytes);
    mapping->data = data;
    mapping->size_bytes = size_bytes;
    return true;
}

// No part of the file is mapped twice, so it is zeroed.
static char *add_mapping(size_t size_bytes, size_t reserved_bytes)
{
    struct file_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping) {
        file_errno = ENOMEM;
        return NULL;
    }
    *mapping = (struct file_mapping){.next = file.mappings, .reserved_bytes = reserved_bytes, .offset = file.end};
    if (!extend_mapping(mapping, size_bytes)) {
        free(mapping);
        return NULL;
    }
    file.mappings = mapping;
    file.end += (off_t)reserved_bytes;
    return mapping->data;
}

static struct file_mapping **find_mapping(const void *data)
{
    struct file_mapping **link = &file.mappings;
    while ((*link)->data != data)
        link = &(*link)->next;
    return link;
}

static void remove_mapping(struct file_mapping **link)
{
    struct file_mapping *mapping = *link;
    *link = mapping->next;
    munmap(mapping->data, mapping->size_bytes);
#ifdef FALLOC_FL_PUNCH_HOLE // where it fails, the space comes back when the file is closed
    fallocate(file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, mapping->offset, (off_t)mapping->size_bytes);
#endif
    free(mapping);
}

// ---- Blocks

static size_t whole_steps(size_t size_bytes)
{
    return (size_bytes + MAPPING_STEP_BYTES - 1) & ~(MAPPING_STEP_BYTES - 1);
}

// Four classes for each power of two: 64, 80, 96, 112, 128, 160 and so on.
static size_t class_bytes(size_t size_class) { return (4 + size_class % 4) << (4 + size_class / 4); }

static size_t class_of(size_t size_bytes)
{
    size_t size_class = 0;
    while (class_bytes(size_class) < size_bytes)
        size_class++;
    return size_class;
}

static void *alloc_small(size_t size_class)
{
    void *data = file.free_lists[size_class];
    if (data) {
        memcpy(&file.free_lists[size_class], data, sizeof data);
        return data;
    }
    size_t size_bytes = class_bytes(size_class);
    if (size_bytes > file.spare_bytes) {
        char *chunk = add_mapping(CHUNK_BYTES, CHUNK_BYTES);
        if (!chunk)
            return NULL;
        file.spare = chunk;
        file.spare_bytes = CHUNK_BYTES;
    }
    data = file.spare;
    file.spare += size_bytes;
    file.spare_bytes -= size_bytes;
    return data;
}

void *spill_alloc(size_t size_bytes, bool zeroed)
{
    bool is_small = size_bytes <= MOST_SMALL_BYTES;
    void *data = NULL;
    pthread_mutex_lock(&lock);
    if (file.is_open || open_file())
        data = is_small ? alloc_small(class_of(size_bytes))
                        : add_mapping(whole_steps(size_bytes), ROOM_TO_GROW * whole_steps(size_bytes));
    file.block_count += data != NULL;
    close_file_if_empty();
    pthread_mutex_unlock(&lock);
    if (data && zeroed && is_small)
        memset(data, 0, size_bytes);
    return data;
}

void *spill_grow(void *data, size_t old_bytes, size_t new_bytes)
{
    if (old_bytes > MOST_SMALL_BYTES) {
        pthread_mutex_lock(&lock);
        struct file_mapping *mapping = *find_mapping(data);
        bool has_room = new_bytes <= mapping->reserved_bytes;
        void *extended = has_room && extend_mapping(mapping, whole_steps(new_bytes)) ? mapping->data : NULL;
        pthread_mutex_unlock(&lock);
        if (has_room)
            return extended;
    } else if (new_bytes <= class_bytes(class_of(old_bytes))) {
        return data;
    }
    void *larger = spill_alloc(new_bytes, false);
    if (larger) {
        memcpy(larger, data, old_bytes);
        spill_free(data, old_bytes);
    }
    return larger;
}

void spill_free(void *data, size_t size_bytes)
{
    pthread_mutex_lock(&lock);
    if (size_bytes > MOST_SMALL_BYTES) {
        remove_mapping(find_mapping(data));
    } else {
        void **list = &file.free_lists[class_of(size_bytes)];
        memcpy(data, list, sizeof *list);
        *list = data;
    }
    file.block_count--;
    close_file_if_empty();
    pthread_mutex_unlock(&lock);
}

struct error *spill_explain(struct error *err)
{
    int code = atomic_exchange(&refusal_errno, 0);
    if (!err || !code)
        return err;
    error_destroy(err);
    return error_system(code,
                        "the tables need more memory than the limit of %.1f MiB, which --memory sets, and cannot be "
                        "kept in %s (TMPDIR chooses another folder)",
                        (double)limit_bytes / (double)MIB, machine_temporary_folder());
}
