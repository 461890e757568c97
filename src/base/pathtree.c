// A trie: nodes point to their parents, and one hash table finds a child by its parent and name.
#include "base/pathtree.h"

static uint32_t add_node(struct pathtree *tree, uint32_t parent, uint32_t name)
{
    if (tree->nodes.count >= UINT32_MAX - 1)
        heap_fail(tree->heap);
    else if (vec_push(tree->heap, &tree->nodes, (struct path_node){parent, name}))
        return (uint32_t)tree->nodes.count;
    return 0;
}

// Paths mostly arrive as chains. A child that directly follows its parent is found there, and stays out of the map.
uint32_t pathtree_child(struct pathtree *tree, uint32_t parent, uint32_t name)
{
    tree->children.heap = tree->heap;
    if (parent >= tree->nodes.count)
        return add_node(tree, parent, name);
    struct path_node next = pathtree_node(tree, parent + 1);
    if (next.parent == parent && next.name == name)
        return parent + 1;
    uint64_t *id = map_at(&tree->children, map_pair(parent, name));
    if (!*id)
        *id = add_node(tree, parent, name);
    return (uint32_t)*id;
}

uint32_t pathtree_above(const struct pathtree *tree, uint32_t id, size_t count)
{
    for (; id && count; count--)
        id = pathtree_node(tree, id).parent;
    return id;
}

void pathtree_write(const struct pathtree *tree, const struct strpool *names, uint32_t id, struct buffer *out)
{
    pathtree_write_below(tree, names, 0, id, out);
}

void pathtree_write_below(const struct pathtree *tree, const struct strpool *names, uint32_t top, uint32_t id,
                          struct buffer *out)
{
    size_t size = 0;
    for (uint32_t at = id; at != top; at = pathtree_node(tree, at).parent)
        size += strpool_get(names, pathtree_node(tree, at).name).size + (at != id);
    if (!size || !vec_reserve(out->heap, out, size))
        return;
    out->count += size;
    char *p = out->items + out->count;
    for (uint32_t at = id; at != top; at = pathtree_node(tree, at).parent) {
        struct bytes name = strpool_get(names, pathtree_node(tree, at).name);
        if (at != id)
            *--p = ';';
        p -= name.size;
        memcpy(p, name.data, name.size);
    }
}
