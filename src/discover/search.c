#include "discover/search.h"

#include "base/sort.h"
#include "io/path.h"
#include "io/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool globs_match(struct texts globs, const char *text)
{
    for (size_t i = 0; i < globs.count; i++)
        if (strcmp(globs.items[i], text) == 0 || fnmatch(globs.items[i], text, 0) == 0)
            return true;
    return false;
}

static const char *join_path(struct heap *heap, const char *folder, const char *name)
{
    if (strcmp(folder, ".") == 0)
        return heap_text(heap, bytes_of(name));
    return heap_format(heap, "%s%s%s", folder, bytes_ends(bytes_of(folder), "/") ? "" : "/", name);
}

static struct bytes without_final_slashes(const char *path)
{
    struct bytes text = bytes_of(path);
    while (text.size > 1 && bytes_drop_suffix(&text, "/"))
        continue;
    return text;
}

static struct bytes last_component(const char *path)
{
    struct bytes text = without_final_slashes(path);
    const char *slash = memrchr(text.data, '/', text.size);
    return slash && text.size > 1 ? bytes_between(slash + 1, text.data + text.size) : text;
}

static const char *folder_of(struct heap *heap, const char *path)
{
    struct bytes name = last_component(path);
    if (bytes_is(name, ".") || bytes_is(name, ".."))
        return join_path(heap, path, "..");
    return name.data == path ? "."
                             : heap_text(heap, without_final_slashes(heap_text(heap, bytes_between(path, name.data))));
}

static const char *own_name(struct heap *heap, const char *path)
{
    struct bytes name = last_component(path);
    char *real = bytes_is(name, ".") || bytes_is(name, "..") ? realpath(path, NULL) : NULL;
    const char *copy = heap_text(heap, real ? last_component(real) : name);
    free(real);
    return copy;
}

// Whether this is the first time that the identity is met, and its number.
static bool is_new(struct search *search, struct bytes identity, uint32_t *id)
{
    size_t known = strpool_size(&search->identities);
    return (*id = strpool_intern(&search->identities, identity)) >= known;
}

// The index of the folder, which is added unless it is known by any path. SIZE_MAX on failure.
static size_t find_folder(struct search *search, struct folder folder)
{
    struct stat status;
    if (path_stat(folder.path, &status, 0) != 0)
        return SIZE_MAX;
    uint64_t identity[] = {status.st_dev, status.st_ino};
    uint32_t id;
    is_new(search, (struct bytes){(const char *)identity, sizeof identity}, &id);
    if (!id || !vec_extend(search->heap, &search->folder_by_identity, id + 1))
        return SIZE_MAX;
    size_t *number = &search->folder_by_identity.items[id];
    if (!*number && vec_push(search->heap, &search->folders, folder))
        *number = search->folders.count;
    return *number - 1;
}

static size_t find_root_folder(struct search *search, const char *path, size_t root)
{
    return find_folder(search, (struct folder){path, own_name(search->heap, path), root, false});
}

size_t search_parent(struct search *search, size_t folder)
{
    struct folder child = search->folders.items[folder];
    size_t parent = *child.path ? find_root_folder(search, folder_of(search->heap, child.path), child.root) : SIZE_MAX;
    return parent == SIZE_MAX ? folder : parent;
}

// A file is taken once, though both it and its folder were given. Links to it under other names are other files.
static void add_file(struct search *search, struct found_file file)
{
    const char *identity = heap_format(search->heap, "file %zu/%s", file.folder, file.name);
    uint32_t id;
    if (is_new(search, bytes_of(identity), &id))
        vec_push(search->heap, &search->files, file);
}

// ---- Folders

struct entry {
    const char *name;
    unsigned char type;
};

struct visit {
    const char *path, *name;
    size_t parent; // the folder that holds it
};

struct walk {
    struct search *search;
    size_t root;
    VEC(struct visit) stack;
    VEC(struct visit) linked; // these wait, so that a folder gets its real name where it has one
};

static bool entry_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name) < 0;
}

// `below` is the folder's path below the PATH, or null for the PATH itself.
static void add_entry(struct walk *walk, size_t folder, const char *below, struct entry entry)
{
    struct search *search = walk->search;
    struct visit visit = {join_path(search->heap, search->folders.items[folder].path, entry.name),
                          below ? join_path(search->heap, below, entry.name) : entry.name, folder};
    if (globs_match(search->excludes, entry.name) || globs_match(search->excludes, visit.name) ||
        globs_match(search->excludes, visit.path))
        return;
    struct stat status;
    // What cannot be looked at is taken for a file. Opening it will say what is wrong.
    if (entry.type == DT_UNKNOWN)
        entry.type = path_stat(visit.path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? IFTODT(status.st_mode) : DT_REG;
    bool is_link = entry.type == DT_LNK;
    if (is_link)
        entry.type = path_stat(visit.path, &status, 0) == 0 ? IFTODT(status.st_mode) : DT_REG;
    if (entry.type == DT_REG)
        add_file(search, (struct found_file){{visit.path, 0}, entry.name, NULL, folder, false});
    else if (entry.type == DT_DIR && is_link)
        vec_push(search->heap, &walk->linked, visit);
    else if (entry.type == DT_DIR)
        vec_push(search->heap, &walk->stack, visit);
}

// A folder that cannot be searched may hold traces, so it gets a warning as an unreadable file does.
static void add_unlisted(struct search *search, const char *path, size_t folder, int failure)
{
    struct heap *heap = search->heap;
    const char *problem = heap_format(heap, "cannot list this folder: %s", strerror(failure));
    vec_push(heap, &search->files, (struct found_file){{path, 0}, own_name(heap, path), problem, folder, false});
}

static void search_folder(struct walk *walk, size_t folder, const char *below)
{
    struct search *search = walk->search;
    struct heap *heap = search->heap;
    if (folder == SIZE_MAX || search->folders.items[folder].searched)
        return;
    search->folders.items[folder].searched = true;
    const char *path = search->folders.items[folder].path;
    VEC(struct entry) entries = {0};
    int fd = path_open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; listing && (errno = 0, entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            vec_push(heap, &entries, (struct entry){heap_text(heap, bytes_of(entry->d_name)), entry->d_type});
    if (errno)
        add_unlisted(search, path, folder, errno);
    if (listing)
        closedir(listing);
    else if (fd >= 0)
        close(fd);
    vec_sort(heap, &entries, entry_before, NULL);
    size_t first = walk->stack.count;
    VEC_EACH (entry, &entries)
        add_entry(walk, folder, below, *entry);
    for (size_t low = first, high = walk->stack.count; low + 1 < high; low++) { // so that the first is on top
        struct visit held = walk->stack.items[low];
        walk->stack.items[low] = walk->stack.items[--high];
        walk->stack.items[high] = held;
    }
    vec_free(heap, &entries);
}

static void search_tree(struct search *search, const char *path, size_t root)
{
    struct walk walk = {.search = search, .root = root};
    search_folder(&walk, find_root_folder(search, path, root), NULL);
    for (size_t links_followed = 0; walk.stack.count || links_followed < walk.linked.count;) {
        struct visit visit =
            walk.stack.count ? walk.stack.items[--walk.stack.count] : walk.linked.items[links_followed++];
        size_t folder = find_folder(search, (struct folder){visit.path, visit.name, root, false});
        if (folder == SIZE_MAX)
            add_unlisted(search, visit.path, visit.parent, errno);
        search_folder(&walk, folder, visit.name);
    }
}

// ---- What can be read only once

static struct error *add_stream(struct search *search, int fd, const char *path, const char *name, size_t root)
{
    struct found_file file = {{path, 0}, name, NULL, search->folders.count, true};
    struct error *err = spool_create(fd, &file.file.spool_fd);
    if (err)
        return error_prefix(err, "%s", path);
    if (!vec_push(search->heap, &search->spools, file.file.spool_fd))
        close(file.file.spool_fd);
    else if (vec_push(search->heap, &search->folders, (struct folder){"", name, root, true}))
        add_file(search, file);
    return NULL;
}

static struct error *add_pipe(struct search *search, const char *path, size_t root)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "%s", path);
    struct error *err = add_stream(search, fd, path, own_name(search->heap, path), root);
    close(fd);
    return err;
}

struct error *search_path(struct search *search, const char *path, size_t root)
{
    if (strcmp(path, "-") == 0)
        return add_stream(search, STDIN_FILENO, "standard input", "stdin", root);
    struct stat status;
    if (path_stat(path, &status, 0) != 0)
        return error_system(errno, "%s", *path ? path : "''");
    if (S_ISDIR(status.st_mode)) {
        search_tree(search, heap_text(search->heap, without_final_slashes(path)), root);
        return NULL;
    }
    if (!S_ISREG(status.st_mode))
        return add_pipe(search, path, root);
    const char *name = own_name(search->heap, path);
    if (globs_match(search->excludes, name) || globs_match(search->excludes, path))
        return NULL;
    size_t folder = find_root_folder(search, folder_of(search->heap, path), root);
    if (folder == SIZE_MAX)
        return error_system(errno, "%s", path);
    add_file(search, (struct found_file){{path, 0}, name, NULL, folder, true});
    return NULL;
}
