#include "io/spool.h"

#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_BYTES MIB

static struct error *duplicate(int fd, int *copy_fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0)
        return error_system(errno, "cannot read it");
    *copy_fd = copy;
    return NULL;
}

static struct error *copy_all(int from_fd, int to_fd, char *room, const char *folder)
{
    for (;;) {
        ssize_t count = read(from_fd, room, COPY_BYTES);
        if (count == 0)
            return NULL;
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = from_fd, .events = POLLIN}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return error_system(errno, "cannot read it");
        int code = count > 0 ? write_fully(to_fd, (struct bytes){room, (size_t)count}) : 0;
        if (code)
            return error_system(code, "cannot keep a copy in %s (TMPDIR chooses another folder)", folder);
    }
}

struct error *spool_create(int from_fd, int *spool_fd)
{
    struct stat status;
    if (fstat(from_fd, &status) != 0)
        return error_system(errno, "cannot read it");
    if (S_ISREG(status.st_mode) && lseek(from_fd, 0, SEEK_CUR) == 0)
        return duplicate(from_fd, spool_fd);

    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer path = {.heap = &heap};
    buffer_format(&path, "%s/tracelode-XXXXXX", folder);
    char *room = heap_resize(&heap, NULL, COPY_BYTES, 1);
    if (heap_failed(&heap))
        return error_no_memory();
    int fd = mkstemp(path.items);
    if (fd < 0)
        return error_system(errno, "cannot keep a copy in %s (TMPDIR chooses another folder)", folder);
    unlink(path.items);
#ifdef F_SETPIPE_SZ
    fcntl(from_fd, F_SETPIPE_SZ, (int)COPY_BYTES); // fewer turns with the writer; harmless where it fails
#endif
    struct error *err = copy_all(from_fd, fd, room, folder);
    if (!err)
        err = duplicate(fd, spool_fd);
    close(fd);
    return err;
}
