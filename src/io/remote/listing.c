// Goes through the page's elements in order.
#include "io/remote/listing.h"

#include "base/text.h"
#include "io/memory_files.h"
#include "io/remote/url.h"
#include "io/xml.h"

#include <errno.h>

// Of the element's own children; "" if it has none of that name.
static const char *child_text(const struct xml_elements *elements, const struct xml_element *parent, const char *name)
{
    const struct xml_element *end = elements->items + elements->count;
    for (const struct xml_element *child = parent + 1; child < end && child->depth > parent->depth; child++)
        if (child->depth == parent->depth + 1 && strcmp(child->name, name) == 0)
            return child->text;
    return "";
}

static bool add_keys(struct heap *heap, const struct xml_elements *elements, struct listing *listing)
{
    const struct xml_element *root = elements->items;
    bool is_escaped = strcmp(child_text(elements, root, "EncodingType"), "url") == 0;
    VEC_EACH (element, elements) {
        bool is_object = strcmp(element->name, "Contents") == 0;
        if (element->depth != 1 || (!is_object && strcmp(element->name, "CommonPrefixes") != 0))
            continue;
        int64_t size = 0;
        if (is_object && (!text_to_integer(bytes_of(child_text(elements, element, "Size")), &size) || size < 0))
            return false;
        struct buffer key = {.heap = heap};
        (is_escaped ? url_add_unescaped
                    : buffer_add)(&key, bytes_of(child_text(elements, element, is_object ? "Key" : "Prefix")));
        vec_push(heap, &listing->keys,
                 (struct listed_key){buffer_text(&key), (uint64_t)size,
                                     heap_text(heap, bytes_of(child_text(elements, element, "ETag"))),
                                     heap_text(heap, bytes_of(child_text(elements, element, "LastModified")))});
    }
    bool has_more = strcmp(child_text(elements, root, "IsTruncated"), "true") == 0;
    const char *token = child_text(elements, root, "NextContinuationToken");
    listing->next_token = has_more ? heap_text(heap, bytes_of(token)) : NULL;
    return !has_more || *token;
}

int listing_add_page(struct heap *heap, struct bytes page, struct listing *listing)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct memory_file file = {"page", page};
    struct memory_files memory = memory_files_of(&file, 1);
    struct xml_elements elements = {0};
    struct error *err = xml_read(&scratch, (struct file_ref){file.path, &memory.system}, "", &elements);
    bool is_listing = !err && elements.count && strcmp(elements.items->name, "ListBucketResult") == 0 &&
                      add_keys(heap, &elements, listing);
    error_destroy(err);
    if (heap_failed(heap) || heap_failed(&scratch))
        return ENOMEM;
    return is_listing ? 0 : error_code_new("the server's answer is not a listing of a bucket");
}
