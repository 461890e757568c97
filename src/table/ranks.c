#include "table/ranks.h"

#include "base/sort.h"
#include "base/text.h"

static ALWAYS_INLINE bool string_before(const void *a, const void *b, const void *strings)
{
    return text_compare_natural(strpool_get(strings, *(const uint32_t *)a),
                                strpool_get(strings, *(const uint32_t *)b)) < 0;
}

uint32_t *rank_strings(const struct table *table)
{
    size_t count = strpool_size(&table->strings);
    uint32_t *ranks = HEAP_ARRAY(table->heap, uint32_t, 2 * count);
    if (!ranks)
        return NULL;
    uint32_t *order = ranks + count;
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    sort_inline(table->heap, order, count, sizeof *order, string_before, &table->strings);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    return ranks;
}

static ALWAYS_INLINE bool sibling_before(const void *a, const void *b, const void *context)
{
    const struct table *table = context;
    return string_before(&table->paths.nodes.items[*(const uint32_t *)a - 1].name,
                         &table->paths.nodes.items[*(const uint32_t *)b - 1].name, &table->strings);
}

// Lists the paths by parent. Those of parent p are then from starts[p] to starts[p + 1].
static void group_siblings(const struct pathtree *paths, uint32_t *starts, uint32_t *order)
{
    uint32_t count = (uint32_t)pathtree_size(paths);
    for (uint32_t id = 1; id < count; id++)
        starts[pathtree_node(paths, id).parent]++;
    for (uint32_t id = 1; id <= count; id++)
        starts[id] += starts[id - 1];
    for (uint32_t id = count - 1; id > 0; id--)
        order[--starts[pathtree_node(paths, id).parent]] = id;
}

uint32_t *rank_paths(const struct table *table)
{
    size_t count = pathtree_size(&table->paths);
    uint32_t *ranks = HEAP_ARRAY(table->heap, uint32_t, 3 * count + 1);
    if (!ranks)
        return NULL;
    uint32_t *order = ranks + count, *starts = order + count;
    group_siblings(&table->paths, starts, order);
    // Until it has its rank, a path has the size of its subtree there. A parent's id is less than its children's.
    for (uint32_t id = (uint32_t)count - 1; id > 0; id--)
        ranks[pathtree_node(&table->paths, id).parent] += ++ranks[id];
    ranks[0] = 0;
    for (uint32_t parent = 0; parent < count; parent++) {
        uint32_t *children = order + starts[parent], child_count = starts[parent + 1] - starts[parent];
        if (child_count > 1)
            sort_inline(table->heap, children, child_count, sizeof *children, sibling_before, table);
        for (uint32_t i = 0, next = ranks[parent] + 1; i < child_count; i++) {
            uint32_t size = ranks[children[i]];
            ranks[children[i]] = next;
            next += size;
        }
    }
    return ranks;
}
