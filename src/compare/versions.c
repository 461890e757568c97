#include "compare/versions.h"

static bool starts_with_version(struct bytes text)
{
    size_t digits = 0;
    while (digits < text.size && is_digit(text.data[digits]))
        digits++;
    return digits && digits + 1 < text.size && text.data[digits] == '.' && is_digit(text.data[digits + 1]);
}

// Bundler names a gem from git after its commit.
static bool is_commit(struct bytes text)
{
    enum { COMMIT_DIGITS = 12 };
    size_t digits = 0;
    while (digits < text.size &&
           (is_digit(text.data[digits]) || (text.data[digits] >= 'a' && text.data[digits] <= 'f')))
        digits++;
    return digits == text.size && digits == COMMIT_DIGITS;
}

// How much of a folder's name comes before its version.
static size_t stem_size(struct bytes folder)
{
    size_t size = 0;
    for (; size < folder.size; size++) {
        struct bytes stem = {folder.data, size}, rest = bytes_after(folder, size);
        bool may_follow = !size || bytes_ends(stem, "-") || bytes_ends(stem, "@") || bytes_ends(stem, "@v") ||
                          bytes_is(stem, "v") || bytes_is(stem, "python");
        if (may_follow && (starts_with_version(rest) || (bytes_ends(stem, "-") && is_commit(rest))))
            break;
    }
    return size;
}

void add_without_versions(struct buffer *out, struct bytes name)
{
    struct bytes part, before = name;
    bytes_split(&name, '/', &before);
    buffer_add(out, before);
    for (; bytes_split(&name, '/', &part); before = part) {
        bool is_release = part.size && is_digit(part.data[0]) && bytes_ends(before, "releases");
        size_t size = !name.data ? part.size : is_release ? 0 : stem_size(part);
        buffer_add_char(out, '/');
        buffer_add(out, (struct bytes){part.data, size});
        buffer_repeat(out, "*", size < part.size);
    }
}
