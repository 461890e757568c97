#include "read/experiment/layout.h"

#include "base/sort.h"
#include "base/text.h"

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

static bool name_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return text_compare_natural(bytes_of(*(const char *const *)a), bytes_of(*(const char *const *)b)) < 0;
}

struct names folder_names_in(struct heap *heap, struct file_ref folder, bool of_folders)
{
    struct names names = {0};
    struct folder_entries entries = {0};
    file_list(folder, heap, &entries);
    VEC_EACH (entry, &entries) {
        if (entry->type == FILE_TYPE_UNKNOWN || entry->type == FILE_TYPE_LINK)
            entry->type = file_type_of(file_below(heap, folder, entry->name));
        if (entry->type == (of_folders ? FILE_TYPE_FOLDER : FILE_TYPE_REGULAR))
            vec_push(heap, &names, entry->name);
    }
    vec_free(heap, &entries);
    vec_sort(heap, &names, name_before, NULL);
    return names;
}

struct names folder_names(struct heap *heap, const char *folder, bool of_folders)
{
    return folder_names_in(heap, (struct file_ref){folder}, of_folders);
}
