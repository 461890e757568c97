// The page as one HTML document, with its script, its style and any data inside.
#pragma once

#include "base/outfile.h"
#include "output/page/pack.h"

// Without a bundle the page asks the server that sent it. The sink, if set, owns `out`, and is drained on the way.
void html_write_page(struct buffer *out, struct sink *sink, const char *title, const struct bundle *bundle);
// Adds a copy of a whole document, whose header then links to the index of a site, at this relative address.
void html_add_with_index(struct buffer *out, struct bytes page, const char *address);
// What the document takes without data, and what one pack adds to that.
size_t html_page_bytes(const char *title);
static inline size_t html_pack_bytes(struct bytes packed)
{
    enum { TAG_AND_NAME = 96 };
    return packed.size ? (packed.size + 2) / 3 * 4 + TAG_AND_NAME : 0;
}

// For an element's text or a quoted attribute.
void html_add_text(struct buffer *out, struct bytes text);
