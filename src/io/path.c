#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static void leave(int folder)
{
    int failure = errno;
    if (folder >= 0)
        close(folder);
    errno = failure;
}

// Opens leading folders until the rest of the path is short enough. Gives the last of them, AT_FDCWD, or -1.
static int descend(const char **path)
{
    int folder = AT_FDCWD;
    for (const char *slash; folder != -1 && strlen(*path) >= PATH_MAX && (slash = memrchr(*path, '/', PATH_MAX - 1));) {
        char part[PATH_MAX];
        *(char *)mempcpy(part, *path, (size_t)(slash + 1 - *path)) = 0;
        int inner = openat(folder, part, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        leave(folder);
        folder = inner;
        *path = slash + strspn(slash, "/");
    }
    return folder;
}

int path_open(const char *path, int flags)
{
    int folder = descend(&path), fd = folder == -1 ? -1 : openat(folder, path, flags);
    leave(folder);
    return fd;
}

int path_stat(const char *path, struct stat *status, int flags)
{
    int folder = descend(&path), result = folder == -1 ? -1 : fstatat(folder, path, status, flags);
    leave(folder);
    return result;
}
