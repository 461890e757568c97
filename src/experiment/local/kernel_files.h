// The small files of /proc and /sys.
#pragma once

#include "base/bytes.h"

#include <fcntl.h>
#include <unistd.h>

// As much as fits in `room`, with a NUL after it. Empty, with errno set, if it cannot be read.
static inline struct bytes kernel_file_read(const char *path, char *room, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t count = 0;
    for (ssize_t more; fd >= 0 && count + 1 < size && (more = read(fd, room + count, size - 1 - count)) > 0;)
        count += (size_t)more;
    if (fd >= 0)
        close(fd);
    room[count] = '\0';
    return (struct bytes){room, count};
}
