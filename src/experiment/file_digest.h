// Digests of files' contents. A file is read again only if it may have changed.
#pragma once

#include "base/strpool.h"
#include "base/vec.h"

struct file_digest {
    bool exists; // as a regular file that is not the kernel's
    char text[48];
    int64_t inode, size_bytes, changed_ns;
    bool is_settled; // it was read so long after its last change that another change would have a later time
};

// It lives on its heap. Start as `{.paths.heap = heap}`.
struct file_digests {
    struct strpool paths;
    VEC(struct file_digest) items;
};

// Of a file that is very large or cannot be read, the digest is its size and the time when it was modified.
struct file_digest file_digest_of(struct file_digests *digests, const char *path);
// Whether the file was written between the two, even if with the same content.
bool file_digest_is_touched(const struct file_digest *before, const struct file_digest *after);
