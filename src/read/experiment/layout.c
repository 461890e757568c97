#include "read/experiment/layout.h"

#include "base/sort.h"
#include "base/text.h"

#include <dirent.h>
#include <sys/stat.h>

// A file's name has at most 255 bytes.
enum { LONGEST_SLUG = 240 };

const char *slugs_add(struct slugs *slugs, const char *subject)
{
    struct heap *heap = slugs->taken.heap;
    struct buffer slug = {.heap = heap};
    for (bool gap = false; *subject && slug.count < LONGEST_SLUG; subject++) {
        char c = *subject >= 'A' && *subject <= 'Z' ? *subject - 'A' + 'a' : *subject;
        bool kept = (c >= 'a' && c <= 'z') || is_digit(c) || c == '_';
        buffer_repeat(&slug, "-", kept && gap && slug.count);
        buffer_add(&slug, (struct bytes){&c, kept});
        gap = !kept;
    }
    const char *plain = slug.count ? buffer_text(&slug) : "subject", *name = plain;
    uint32_t id = strpool_find(&slugs->taken, bytes_of(plain));
    while (strpool_find(&slugs->taken, bytes_of(name)))
        name = heap_format(heap, "%s-%llu", plain, (unsigned long long)(*map_at(&slugs->tries, id) += 1) + 1);
    strpool_intern(&slugs->taken, bytes_of(name));
    return name;
}

const char *path_beside(struct heap *heap, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return heap_format(heap, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

static bool name_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return text_compare_natural(bytes_of(*(const char *const *)a), bytes_of(*(const char *const *)b)) < 0;
}

struct names folder_names(struct heap *heap, const char *folder, bool of_folders)
{
    struct names names = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return names;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
            (of_folders ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
            vec_push(heap, &names, heap_text(heap, bytes_of(entry->d_name)));
    }
    closedir(listing);
    vec_sort(heap, &names, name_before, NULL);
    return names;
}
