#include "read/esmf/metadata.h"

#include "base/arith.h"

// ESMF's whole metadata has 11 kB, and states its version in the first 3.
enum { FIRST_BYTES = 4096, MOST_BYTES = 65536 };

static bool find_version(struct bytes text, struct metadata *metadata)
{
    const char *key = bytes_find(text, "esmf_trace_version");
    if (!key)
        return false;
    struct bytes rest = bytes_between(key, text.data + text.size), part;
    bytes_split(&rest, '"', &part); // the key
    if (!bytes_split(&rest, '"', &part) || !rest.data)
        return false;
    metadata->kind = METADATA_ESMF;
    metadata->version = bytes_is(part, "0.6") ? VERSION_0_6 : bytes_is(part, "0.4") ? VERSION_0_4 : VERSION_UNKNOWN;
    memcpy(metadata->stated, part.data, min_size(part.size, sizeof metadata->stated - 1));
    return true;
}

static struct metadata metadata_at(struct file_ref file)
{
    struct metadata metadata = {METADATA_MISSING};
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_TEXT);
    if (err) {
        error_destroy(err);
        return metadata;
    }
    char text[MOST_BYTES];
    size_t size = source_read(&source, text, FIRST_BYTES);
    if (size && !find_version((struct bytes){text, size}, &metadata)) {
        size += source_read(&source, text + size, sizeof text - size);
        if (!find_version((struct bytes){text, size}, &metadata))
            metadata.kind = METADATA_FOREIGN;
    }
    return metadata;
}

struct metadata metadata_beside(struct heap *heap, struct file_ref stream)
{
    static const char *const names[] = {"metadata", "metadata.gz", "metadata.zst"};
    struct metadata metadata = {METADATA_MISSING};
    for (size_t i = 0; !file_is_spooled(stream) && metadata.kind == METADATA_MISSING && i < COUNT_OF(names); i++)
        metadata = metadata_at(file_beside(heap, stream, names[i]));
    return metadata;
}
