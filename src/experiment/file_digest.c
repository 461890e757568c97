#include "experiment/file_digest.h"

#include "base/arith.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

// Reading more would take long, and would fill the page cache that the runs start with.
#define MOST_READ_BYTES ((int64_t)(256 * MIB))
// File systems take their times from a clock that moves in steps of a few ms.
#define CLOCK_STEP_NS 20000000

static int64_t ns_of(struct timespec time) { return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec); }

static bool hash_content(const char *path, int64_t size_bytes, uint64_t *hash)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    ssize_t size = 0;
    for (char piece[64 * KIB]; size_bytes > 0 && (size = read(fd, piece, sizeof piece)) > 0; size_bytes -= size)
        XXH3_64bits_update(&state, piece, (size_t)size);
    close(fd);
    *hash = XXH3_64bits_digest(&state);
    return size >= 0;
}

static bool is_kernels(struct bytes path)
{
    return bytes_starts(path, "/proc/") || bytes_starts(path, "/sys/") ||
           (bytes_starts(path, "/dev/") && !bytes_starts(path, "/dev/shm/"));
}

static bool has_same_status(const struct file_digest *a, const struct file_digest *b)
{
    return a->exists == b->exists && a->inode == b->inode && a->size_bytes == b->size_bytes &&
           a->changed_ns == b->changed_ns;
}

struct file_digest file_digest_of(struct file_digests *digests, const char *path)
{
    struct stat status;
    if (is_kernels(bytes_of(path)) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct file_digest){0};
    struct file_digest digest = {.exists = true,
                                 .inode = (int64_t)status.st_ino,
                                 .size_bytes = status.st_size,
                                 .changed_ns = ns_of(status.st_ctim)};
    uint32_t id = strpool_intern(&digests->paths, bytes_of(path));
    struct file_digest *known =
        vec_extend(digests->paths.heap, &digests->items, id + 1) ? &digests->items.items[id] : NULL;
    if (known && known->is_settled && has_same_status(known, &digest))
        return *known;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    digest.is_settled = ns_of(now) - CLOCK_STEP_NS > digest.changed_ns || ns_of(now) < digest.changed_ns;
    uint64_t hash;
    if (digest.size_bytes <= MOST_READ_BYTES && hash_content(path, digest.size_bytes, &hash))
        snprintf(digest.text, sizeof digest.text, "%016llx", (unsigned long long)hash);
    else
        snprintf(digest.text, sizeof digest.text, "%lld@%lld", (long long)digest.size_bytes,
                 (long long)ns_of(status.st_mtim));
    if (known)
        *known = digest;
    return digest;
}

bool file_digest_is_touched(const struct file_digest *before, const struct file_digest *after)
{
    return !has_same_status(before, after) || strcmp(before->text, after->text) != 0;
}
