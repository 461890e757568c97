// An output file is written without a name (O_TMPFILE) or under a temporary one, and renamed into place when whole.
#include "base/outfile.h"

#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// ---- Sinks

#define WORTH_WRITING_BYTES (64 * KIB)

void sink_init(struct sink *sink, int fd, const char *name)
{
    *sink = (struct sink){.text = {.heap = &sink->heap}, .name = name, .fd = fd};
}

void sink_deinit(struct sink *sink) { heap_deinit(&sink->heap); }

int write_fully(int fd, struct bytes data)
{
    while (data.size) {
        ssize_t written = write(fd, data.data, data.size);
        if (written >= 0)
            data = bytes_after(data, (size_t)written);
        else if (errno == EAGAIN) // our parent may have left the descriptor non-blocking
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void write_out(struct sink *sink)
{
    if (!sink->failure)
        sink->failure = heap_failed(&sink->heap) ? ENOMEM : write_fully(sink->fd, buffer_bytes(&sink->text));
    sink->text.count = 0;
}

void sink_write(struct sink *sink, struct bytes data)
{
    if (data.size < WORTH_WRITING_BYTES) {
        buffer_add(&sink->text, data);
        sink_drain(sink);
        return;
    }
    write_out(sink);
    sink->failure = sink->failure ? sink->failure : write_fully(sink->fd, data);
}

bool sink_drain(struct sink *sink)
{
    if (sink->text.count >= WORTH_WRITING_BYTES)
        write_out(sink);
    return !sink->failure;
}

struct error *sink_flush(struct sink *sink)
{
    write_out(sink);
    return sink->failure ? error_system(sink->failure, "cannot write to %s", sink->name) : NULL;
}

// ---- Output files

static const char *folder_of(struct heap *heap, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? heap_text(heap, bytes_between(path, slash + 1)) : "./";
}

static const char *unused_name(struct outfile *file)
{
    struct heap *heap = &file->sink.heap;
    return heap_format(heap, "%s.tracelode-%ld-%llx", folder_of(heap, file->path), (long)getpid(),
                       (unsigned long long)machine_now_ns());
}

// `name` is null once the file has its own name, or none. Signals are held meanwhile.
static void set_temporary(struct outfile *file, const char *name)
{
    interrupt_forget(&file->temporary);
    if ((file->temporary.path = name))
        interrupt_watch(&file->temporary);
}

// A file without a name leaves nothing behind however we end. Network file systems do not have them.
static int open_temporary(struct outfile *file)
{
#ifdef O_TMPFILE
    int fd = access("/proc/self/fd", X_OK) != 0
                 ? -1
                 : open(folder_of(&file->sink.heap, file->path), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        return fd;
#endif
    const char *name = unused_name(file);
    interrupt_hold();
    int named = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    set_temporary(file, named >= 0 ? name : NULL);
    interrupt_release();
    return named;
}

struct error *outfile_open(struct outfile *file, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    sink_init(&file->sink, STDOUT_FILENO, is_standard ? "standard output" : path);
    if (is_standard)
        return NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!*path || (!exists && errno != ENOENT) || (exists && access(path, W_OK) != 0))
        return error_system(errno, "cannot write to %s", path);
    char *resolved = exists && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
    if (exists && S_ISREG(status.st_mode) && !resolved && errno != ENOENT) // ENOENT: it is open, and has no name
        return error_system(errno, "cannot write to %s", path);
    if (resolved || !exists)
        file->path = heap_text(&file->sink.heap, bytes_of(resolved ? resolved : path));
    free(resolved);
    if (heap_failed(&file->sink.heap))
        return error_no_memory();
    file->sink.fd = file->path ? open_temporary(file) : open(path, O_WRONLY | O_CLOEXEC);
    file->is_open = file->sink.fd >= 0;
    if (heap_failed(&file->sink.heap))
        return error_no_memory();
    if (!file->is_open)
        return error_system(errno, "cannot write to %s", path);
    if (exists && file->path)
        fchmod(file->sink.fd, status.st_mode & 0777);
    return NULL;
}

void outfile_deinit(struct outfile *file)
{
    if (file->is_open)
        close(file->sink.fd);
    if (file->temporary.path) {
        interrupt_hold();
        unlink(file->temporary.path);
        set_temporary(file, NULL);
        interrupt_release();
    }
    sink_deinit(&file->sink);
    *file = (struct outfile){0};
}

// The name lasts only until the rename that follows, so no signal is watched for.
static bool give_name(struct outfile *file)
{
    const char *own = heap_format(&file->sink.heap, "/proc/self/fd/%d", file->sink.fd), *name = unused_name(file);
    file->temporary.path = linkat(AT_FDCWD, own, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 ? name : NULL;
    return file->temporary.path;
}

static bool take_place(struct outfile *file)
{
    interrupt_hold();
    bool moved = rename(file->temporary.path, file->path) == 0;
    if (moved)
        set_temporary(file, NULL);
    interrupt_release();
    return moved;
}

struct error *outfile_commit(struct outfile *file)
{
    struct error *err = sink_flush(&file->sink);
    if (err || !file->is_open)
        return err;
    if (file->path && ((file->durable && fsync(file->sink.fd) != 0) || (!file->temporary.path && !give_name(file))))
        return error_system(heap_failed(&file->sink.heap) ? ENOMEM : errno, "cannot write to %s", file->sink.name);
    file->is_open = false;
    // A network file system may report a full disk only now.
    if (close(file->sink.fd) != 0 || (file->path && !take_place(file)))
        return error_system(errno, "cannot write to %s", file->sink.name);
    return NULL;
}

struct error *outfile_write(const char *path, struct bytes content)
{
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = outfile_open(&file, path);
    if (err)
        return err;
    sink_write(&file.sink, content);
    return outfile_commit(&file);
}

struct error *outfile_make_folder(const char *path)
{
    struct stat status;
    int code = mkdir(path, 0777) == 0 ? 0 : errno;
    if (code && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return error_system(code, "cannot make the folder %s", path);
    return NULL;
}

struct error *outfile_make_folders(const char *path)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct error *err = NULL;
    for (const char *end = path; !err && *end;) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        const char *folder = heap_text(&heap, bytes_between(path, end));
        err = heap_failed(&heap) ? error_no_memory() : outfile_make_folder(folder);
    }
    return err;
}
