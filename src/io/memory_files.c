// Every call searches the list of files from its start, which suits a few files.
#include "io/memory_files.h"

#include "base/arith.h"

#include <errno.h>

// The rest of the path if it lies below the folder, or null.
static const char *path_below(const char *folder, const char *path)
{
    if (strcmp(folder, ".") == 0)
        return path;
    return bytes_starts(bytes_of(path), folder) && path[strlen(folder)] == '/' ? path + strlen(folder) + 1 : NULL;
}

// The file of this path, or the first below it, or null.
static const struct memory_file *find(struct file_ref file, bool *is_folder)
{
    const struct memory_files *memory = (const struct memory_files *)file.system;
    for (size_t i = 0; i < memory->count; i++) {
        *is_folder = strcmp(file.path, memory->files[i].path) != 0;
        if (!*is_folder || path_below(file.path, memory->files[i].path))
            return &memory->files[i];
    }
    *is_folder = false;
    return NULL;
}

static int memory_stat(struct file_ref file, enum file_links links, struct file_status *status)
{
    (void)links;
    bool is_folder;
    const struct memory_file *found = find(file, &is_folder);
    if (!found)
        return ENOENT;
    // Folders that have the same first file differ in how much of its path is left.
    size_t rest = is_folder ? strlen(path_below(file.path, found->path)) : 0;
    *status = (struct file_status){is_folder ? FILE_TYPE_FOLDER : FILE_TYPE_REGULAR, {(uintptr_t)found, rest}};
    return 0;
}

static bool is_listed(const struct folder_entries *entries, struct bytes name)
{
    VEC_EACH (entry, entries)
        if (bytes_is(name, entry->name))
            return true;
    return false;
}

static int memory_list(struct file_ref folder, struct heap *heap, struct folder_entries *entries)
{
    const struct memory_files *memory = (const struct memory_files *)folder.system;
    bool is_folder;
    if (!find(folder, &is_folder))
        return ENOENT;
    for (size_t i = 0; i < memory->count; i++) {
        const char *rest = path_below(folder.path, memory->files[i].path);
        struct bytes name = {rest, rest ? strcspn(rest, "/") : 0};
        if (rest && !is_listed(entries, name))
            vec_push(
                heap, entries,
                (struct folder_entry){heap_text(heap, name), rest[name.size] ? FILE_TYPE_FOLDER : FILE_TYPE_REGULAR});
    }
    return is_folder ? 0 : ENOTDIR;
}

static int memory_open(struct file_ref file, struct opened_file *handle)
{
    bool is_folder;
    const struct memory_file *found = find(file, &is_folder);
    if (!found || is_folder)
        return found ? EISDIR : ENOENT;
    handle->object = found->content.data;
    handle->size_bytes = found->content.size;
    return 0;
}

static int memory_read_at(const struct opened_file *handle, uint64_t offset, char *out, size_t size, size_t *count)
{
    *count = offset < handle->size_bytes ? min_size(size, handle->size_bytes - offset) : 0;
    if (*count)
        memcpy(out, (const char *)handle->object + offset, *count);
    return 0;
}

struct memory_files memory_files_of(const struct memory_file *files, size_t count)
{
    return (struct memory_files){
        {.stat = memory_stat, .list = memory_list, .open = memory_open, .read_at = memory_read_at}, files, count};
}
