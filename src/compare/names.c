// Replaces versions in paths with a '*'. A redacted name is treated as a pattern whose stand-ins are wildcards, and
// patterns are indexed by the text after their last wildcard.
#include "compare/names.h"

#include "base/buffer.h"
#include "frameworks/framework.h"
#include "pipeline/redact/tables.h"

// ---- Versions in paths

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

// Appends the name with a '*' for each folder of a release, as in "/releases/20240131/", and for each version in a
// folder's name, as in "/rack-2.2.8/", "/net@v0.17.0/", "/3.2.0/" and "/python3.11/".
static void add_without_versions(struct buffer *out, struct bytes name)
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

// ---- Frames

void add_name_without_line(struct buffer *out, struct bytes name)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {.heap = out->heap};
    const char *end = bytes_find(name, "): ");
    struct bytes file = bytes_between(name.data, end ? end : name.data);
    size_t digits = bytes_trailing_digits(file);
    file.size -= digits;
    if (digits && bytes_drop_suffix(&file, "(")) {
        buffer_add(out, file);
        name = bytes_between(end + 1, name.data + name.size);
    }
    buffer_add(out, frame_without_address(name, &scratch));
}

// ---- Redacted names

void add_comparable_name(struct buffer *out, struct bytes name)
{
    static const struct redactor default_redactor;
    CLEANUP(buffer_deinit) struct buffer redacted = {.heap = out->heap};
    CLEANUP(buffer_deinit) struct buffer scratch = {.heap = out->heap};
    name = frame_without_address(without_variant_suffix(name), &scratch);
    add_without_versions(out, redact(&default_redactor, TEXT_NAME, name, &redacted, NULL));
}

static bool is_letter(char c) { return (unsigned char)((c | 0x20) - 'a') < 26; }

// The first stand-in for a folder or a user in `rest`, which is the end of the key; empty if there is none.
static struct bytes find_stand_in(struct bytes key, struct bytes rest)
{
    for (const char *at = rest.data, *end = rest.data + rest.size; at < end; at++) {
        char before = at > key.data ? at[-1] : ' ', after = at[1]; // a NUL follows the key
        if (bytes_starts(bytes_between(at, end), REDACTED_USER) && !is_letter(before))
            return (struct bytes){at, strlen(REDACTED_USER)};
        bool is_alone = !is_letter(before) && !is_digit(before) && !is_letter(after) && !is_digit(after);
        if ((*at == '~' || *at == '.') && (after == '/' || is_alone) && before != '.' && after != '.')
            return (struct bytes){at, 1};
    }
    return (struct bytes){rest.data + rest.size, 0};
}

// What follows the last stand-in; null if there is none.
static struct bytes tail_of(struct bytes key)
{
    struct bytes tail = {0};
    for (struct bytes rest = key, found; (found = find_stand_in(key, rest)).size;)
        tail = rest = bytes_between(found.data + found.size, key.data + key.size);
    return tail;
}

// Whether the text is the key with something in place of each stand-in. Its end is known to be the key's tail.
static bool fits(struct bytes key, struct bytes text, size_t tail_size)
{
    text.size -= tail_size;
    for (struct bytes rest = key, found; (found = find_stand_in(key, rest)).size;) {
        size_t size = (size_t)(found.data - rest.data);
        const char *at = size ? memmem(text.data, text.size, rest.data, size) : text.data;
        if (!at || (rest.data == key.data && at != text.data) || at + size == text.data + text.size)
            return false;
        text = bytes_between(at + size, text.data + text.size);
        if (found.size == 1 && !strchr("/~.", text.data[0]))
            return false;
        text = bytes_after(text, 1);
        rest = bytes_between(found.data + found.size, key.data + key.size);
    }
    return true;
}

// The keys that have stand-ins and no equal, in a list for each tail.
struct key_patterns {
    const struct strpool *keys;
    struct strpool tails;
    struct map first_by_tail;
    uint32_t *next; // by key
};

// The one with the longest tail that the text fits, or 0.
static uint32_t pattern_for(const struct key_patterns *patterns, struct bytes text)
{
    enum { MOST_TRIED = 1024 };
    size_t tried = 0;
    for (size_t start = 1; start <= text.size; start++) {
        struct bytes tail = bytes_after(text, start);
        uint32_t tail_id = is_letter(tail.data[0]) ? 0 : strpool_find(&patterns->tails, tail);
        if (!tail_id && tail.size)
            continue;
        for (uint32_t id = (uint32_t)map_get(&patterns->first_by_tail, tail_id); id && tried++ < MOST_TRIED;
             id = patterns->next[id])
            if (fits(strpool_get(patterns->keys, id), text, tail.size))
                return id;
    }
    return 0;
}

void adopt_unredacted_keys(struct strpool *keys, const struct strpool *others)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct key_patterns patterns = {keys, {&heap}, {&heap}, HEAP_ARRAY(&heap, uint32_t, strpool_size(keys))};
    struct bytes *adopted = HEAP_ARRAY(&heap, struct bytes, strpool_size(keys));
    for (uint32_t id = 1; !heap_failed(&heap) && id < strpool_size(keys); id++) {
        struct bytes key = strpool_get(keys, id), tail = strpool_find(others, key) ? (struct bytes){0} : tail_of(key);
        if (!tail.data)
            continue;
        uint64_t *first = map_at(&patterns.first_by_tail, strpool_intern(&patterns.tails, tail));
        patterns.next[id] = (uint32_t)*first;
        *first = id;
    }
    if (heap_failed(&heap)) {
        heap_fail(keys->heap);
        return;
    }
    // Of several that fit, the shortest has the least in place of the stand-ins.
    VEC_EACH (other, &others->strings) {
        uint32_t id = strpool_find(keys, *other) ? 0 : pattern_for(&patterns, *other);
        if (id && (!adopted[id].data || other->size < adopted[id].size))
            adopted[id] = *other;
    }
    struct strpool result = {.heap = keys->heap};
    for (uint32_t id = 1; id < strpool_size(keys); id++)
        strpool_intern(&result, adopted[id].data ? adopted[id] : strpool_get(keys, id));
    *keys = result;
}
