// Lists a folder breadth first, so that removing entries in reverse order empties each folder before removing it.
#include "experiment/core/inventory.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

static void add(struct inventory *inventory, struct inventory_entry item)
{
    uint32_t id = strpool_intern(&inventory->paths, item.path);
    item.path = strpool_get(&inventory->paths, id);
    if (id > inventory->items.count)
        vec_push(inventory->paths.heap, &inventory->items, item);
}

static void add_folder(struct inventory *inventory, const char *root, struct bytes below, const char *skipped)
{
    CLEANUP(buffer_deinit) struct buffer path = {.heap = inventory->paths.heap};
    buffer_format(&path, "%s%s%s", root, below.size ? "/" : "", below.data);
    DIR *listing = skipped && strcmp(buffer_text(&path), skipped) == 0 ? NULL : opendir(buffer_text(&path));
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        struct stat status;
        if ((*name == '.' && (skipped || !name[1] || strcmp(name, "..") == 0)) ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        path.count = 0;
        buffer_format(&path, "%s%s%s", below.data, below.size ? "/" : "", name);
        add(inventory, (struct inventory_entry){buffer_bytes(&path), status.st_size,
                                                (int64_t)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec,
                                                S_ISDIR(status.st_mode), S_ISREG(status.st_mode)});
    }
    closedir(listing);
}

void inventory_take(struct inventory *inventory, const char *folder, const char *skipped)
{
    add_folder(inventory, folder, BYTES(""), skipped);
    for (size_t i = 0; i < inventory->items.count; i++)
        if (inventory->items.items[i].is_folder)
            add_folder(inventory, folder, inventory->items.items[i].path, skipped);
}

const struct inventory_entry *inventory_find(const struct inventory *inventory, struct bytes path)
{
    uint32_t id = strpool_find(&inventory->paths, path);
    return id && id <= inventory->items.count ? &inventory->items.items[id - 1] : NULL;
}

bool inventory_is_new_or_changed(const struct inventory *inventory, const struct inventory_entry *item)
{
    const struct inventory_entry *known = inventory_find(inventory, item->path);
    return item->is_file && (!known || known->size_bytes != item->size_bytes || known->changed_ns != item->changed_ns);
}

void inventory_write(const struct inventory *inventory, struct buffer *out)
{
    VEC_EACH (item, &inventory->items) {
        buffer_format(out, "%lld %s", (long long)item->size_bytes, item->path.data);
        buffer_add_char(out, '\0');
    }
    buffer_add_text(out, "end");
}

bool inventory_read(struct inventory *inventory, struct bytes text)
{
    for (struct bytes entry, size; bytes_split(&text, '\0', &entry);) {
        int64_t size_bytes;
        if (!text.data)
            return bytes_is(entry, "end") && !heap_failed(inventory->paths.heap);
        if (!bytes_split(&entry, ' ', &size) || !entry.size || !text_to_integer(size, &size_bytes))
            return false;
        add(inventory, (struct inventory_entry){.path = entry, .size_bytes = size_bytes});
    }
    return false;
}

struct error *inventory_restore(const struct inventory *inventory, const char *folder)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct inventory now = {.paths.heap = &heap};
    inventory_take(&now, folder, NULL);
    for (size_t i = now.items.count; i-- && !heap_failed(&heap);) {
        const struct inventory_entry *item = &now.items.items[i], *known = inventory_find(inventory, item->path);
        const char *path = heap_format(&heap, "%s/%s", folder, item->path.data);
        if (known ? item->is_file && item->size_bytes > known->size_bytes && truncate(path, known->size_bytes) != 0
                  : remove(path) != 0)
            return error_system(errno, "cannot remove what an unfinished run left in %s", path);
    }
    return heap_failed(&heap) ? error_no_memory() : NULL;
}
