#include "io/small_file.h"

#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_BYTES = 16 * KIB, MOST_MIB = 256 };

static struct error *read_regular(struct file_ref file, struct buffer *out)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_TEXT);
    if (err)
        return err;
    for (size_t size = PIECE_BYTES; size == PIECE_BYTES; out->count += size) {
        if (source.offset > MOST_MIB * MIB)
            return error_new("it has more than %d MiB", MOST_MIB);
        if (!vec_reserve(out->heap, out, PIECE_BYTES))
            return error_no_memory();
        size = source_read(&source, out->items + out->count, PIECE_BYTES);
    }
    return source.fault.kind ? error_new("%s", source.fault.reason) : NULL;
}

struct error *small_file_read(struct file_ref file, struct buffer *out)
{
    struct stat status;
    bool is_standard = strcmp(file.path, "-") == 0;
    if (file.spool_fd || (!is_standard && (stat(file.path, &status) != 0 || !S_ISFIFO(status.st_mode))))
        return read_regular(file, out);
    int fd = is_standard ? dup(STDIN_FILENO) : open(file.path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "cannot open it");
    struct error *err = spool_create(fd, &file.spool_fd);
    close(fd);
    if (err)
        return err;
    err = read_regular(file, out);
    close(file.spool_fd);
    return err;
}
