// Tells an earlier export from a folder of the user's, and swaps the new export in.
#include "output/parquet/folder.h"

#include "base/arith.h"
#include "output/parquet/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Readers of Parquet pass over a name that starts with an underscore.
#define MARK "_tracelode_export"
#define MARK_TEXT "{\"format\": \"parquet\", \"version\": 1}\n"

enum verdict { FAILED = -1, OURS, FOREIGN };

// The footer ends a file, and names the program that wrote it.
static enum verdict judge_file(const char *path, const struct stat *status)
{
    char tail[4 * KIB];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAILED;
    ssize_t size = pread(fd, tail, sizeof tail, max_i64(status->st_size - (int64_t)sizeof tail, 0));
    close(fd);
    return size < 0 ? FAILED : bytes_find((struct bytes){tail, (size_t)size}, PARQUET_CREATOR) ? OURS : FOREIGN;
}

static int judge_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    struct bytes name = bytes_of(path + walk->base);
    if (walk->level < 2)
        return type == FTW_D || (type == FTW_F && walk->level == 1 && bytes_is(name, MARK)) ? OURS : FOREIGN;
    return type == FTW_F && bytes_starts(name, "run-") && bytes_ends(name, ".parquet") ? judge_file(path, status)
                                                                                       : FOREIGN;
}

static int judge_as_empty(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path, (void)status;
    return type == FTW_D && !walk->level ? OURS : FOREIGN;
}

static struct error *check_place(const struct parquet_folder *folder)
{
    const char *path = folder->path, *mark = heap_format(folder->heap, "%s/" MARK, path);
    struct stat status;
    if (heap_failed(folder->heap))
        return error_no_memory();
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? NULL : error_system(errno, "cannot write to %s", path);
    int verdict = nftw(path, access(mark, F_OK) == 0 ? judge_entry : judge_as_empty, 4, FTW_PHYS);
    if (verdict == FOREIGN)
        return error_new("%s exists, and is not just an earlier export; name a new folder", path);
    return verdict == OURS ? NULL : error_system(errno, "cannot look into %s", path);
}

struct error *parquet_folder_open(struct parquet_folder *folder, struct heap *heap, struct bytes path)
{
    char *resolved = realpath(heap_text(heap, path), NULL);
    *folder = (struct parquet_folder){heap, heap_text(heap, resolved ? bytes_of(resolved) : path)};
    free(resolved);
    const char *partial = heap_format(heap, "%s.partial-%ld", folder->path, (long)getpid());
    const char *mark = heap_format(heap, "%s/" MARK, partial);
    struct error *err = check_place(folder);
    if (err)
        return err;
    interrupt_hold();
    if (mkdir(partial, 0777) == 0) {
        folder->partial.path = partial;
        interrupt_watch(&folder->partial);
    } else {
        err = error_system(errno, "cannot write to %s", folder->path);
    }
    interrupt_release();
    return err ? err : outfile_write(mark, BYTES(MARK_TEXT));
}

struct error *parquet_folder_commit(struct parquet_folder *folder)
{
    const char *old = heap_format(folder->heap, "%s.old", folder->partial.path);
    struct error *err = check_place(folder);
    if (err)
        return err;
    interrupt_hold();
    bool replaces = rename(folder->path, old) == 0;
    if (rename(folder->partial.path, folder->path) != 0)
        err = error_system(errno, "cannot write to %s", folder->path);
    if (replaces && err)
        rename(old, folder->path);
    else if (replaces)
        remove_tree(old);
    interrupt_release();
    return err;
}

void parquet_folder_deinit(struct parquet_folder *folder)
{
    if (!folder->partial.path)
        return;
    interrupt_hold();
    remove_tree(folder->partial.path);
    interrupt_forget(&folder->partial);
    interrupt_release();
}
