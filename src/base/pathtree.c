#include "base/pathtree.h"

uint32_t pathtree_child(struct pathtree *tree, uint32_t parent, uint32_t name)
{
    tree->children.heap = tree->heap;
    uint64_t *id = map_at(&tree->children, map_pair(parent, name));
    if (*id)
        return (uint32_t)*id;
    if (tree->nodes.count >= UINT32_MAX - 1)
        heap_fail(tree->heap);
    else if (vec_push(tree->heap, &tree->nodes, (struct path_node){parent, name}))
        *id = tree->nodes.count;
    return (uint32_t)*id;
}

void pathtree_write(const struct pathtree *tree, const struct strpool *names, uint32_t id, struct buffer *out)
{
    size_t size = 0;
    for (uint32_t at = id; at; at = pathtree_node(tree, at).parent)
        size += strpool_get(names, pathtree_node(tree, at).name).size + (at != id);
    if (!size || !vec_reserve(out->heap, out, size))
        return;
    out->count += size;
    char *p = out->items + out->count;
    for (uint32_t at = id; at; at = pathtree_node(tree, at).parent) {
        struct bytes name = strpool_get(names, pathtree_node(tree, at).name);
        if (at != id)
            *--p = ';';
        p -= name.size;
        memcpy(p, name.data, name.size);
    }
}
