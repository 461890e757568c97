// Finds an id's page among those used last, or else by hashing. Launches are numbered by counting bits (rank).
#include "model/links.h"

enum { MOST_PAGES = (1 << 26) - 1 };

static uint32_t page_for(struct links *links, uint64_t key)
{
    // Launches and their kernels come in much the same order, so the page is mostly one that was made just after.
    size_t last = min_size(links->pages.count, links->latest_page + 2);
    for (size_t index = links->latest_page - min_size(links->latest_page, 2); index < last; index++)
        if (links->pages.items[index].key == key)
            return (uint32_t)index + 1;
    struct heap *heap = links->pages_by_id.heap;
    uint64_t *page = map_at(&links->pages_by_id, key);
    if (!*page && links->pages.count == MOST_PAGES)
        heap_fail(heap);
    else if (!*page && vec_push(heap, &links->pages, (struct link_page){.key = key}))
        *page = links->pages.count;
    return (uint32_t)*page;
}

uint32_t links_add(struct links *links, int64_t correlation, bool is_call)
{
    if (!correlation)
        return 0;
    uint64_t key = (uint64_t)correlation / 64;
    unsigned bit = (uint64_t)correlation % 64;
    if (key != links->latest_key || !links->latest_page) {
        links->latest_key = key;
        if (!(links->latest_page = page_for(links, key)))
            return 0;
    }
    uint64_t *called = &links->pages.items[links->latest_page - 1].called;
    if (is_call && *called >> bit & 1)
        return 0;
    *called |= (uint64_t)is_call << bit;
    return links->latest_page * 64 + bit;
}

uint32_t links_find(const struct links *links, int64_t correlation)
{
    uint64_t page = correlation ? map_get(&links->pages_by_id, (uint64_t)correlation / 64) : 0;
    return page ? (uint32_t)(page * 64 + (uint64_t)correlation % 64) : 0;
}

void links_close(struct links *links)
{
    links->call_count = 0;
    VEC_EACH (page, &links->pages) {
        page->earlier = (uint32_t)links->call_count;
        links->call_count += count_ones(page->called);
    }
    links->calls = HEAP_ARRAY(links->pages_by_id.heap, struct span_ref, links->call_count);
}
